//! An agent's tasks, in bounded memory. The durable ledger is the Supervisor's.

use std::collections::{BTreeMap, HashMap, VecDeque};

use a2a::{Artifact, Task, TaskState, TaskStatus};
use caseops_authority::{Authority, Digest};
use chrono::{DateTime, Utc};
use tokio::sync::watch;

const MAX_RUNNING: usize = 1024;
const MAX_FINISHED: usize = 256;

/// Who may see a task: whoever was delegated this task of this run, and nobody else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Owner(Digest);

/// A message is known by its owner and its hash.
type Key = (Owner, Digest);

/// A task as it now stands. Waiters see each change.
pub(super) type Slot = watch::Sender<Task>;

pub(super) enum Admission {
    New(Slot),
    Repeated(Slot),
    /// It was carried out, and has since made room for others.
    Forgotten,
    Full,
}

#[derive(Default)]
pub(super) struct Tasks {
    slots: BTreeMap<Key, Slot>,
    finished: VecDeque<Key>,
    /// Every message whose envelope could still be presented, and until which second. These are
    /// many, so each is known by half of a hash.
    spent: HashMap<[u8; 16], i64>,
    /// When `spent` last lost what had expired.
    swept: i64,
}

impl Owner {
    pub fn of(authority: &Authority) -> Self {
        let (grant, caller) = (authority.grant(), authority.caller());
        let (run, task) = (authority.run(), authority.task().unwrap_or_default());
        Self(Digest::of(format!("{}\0{}\0{caller}\0{run}\0{task}", grant.tenant, grant.user)))
    }
}

impl Tasks {
    pub fn admit(
        &mut self,
        authority: &Authority,
        message: Digest,
        now: DateTime<Utc>,
    ) -> Admission {
        if std::mem::replace(&mut self.swept, now.timestamp()) != self.swept {
            self.spent.retain(|_, until| *until >= self.swept);
        }
        let key = (Owner::of(authority), message);
        if let Some(slot) = self.slots.get(&key) {
            return Admission::Repeated(slot.clone());
        }
        let hash = Digest::of([key.0.0, message].map(|it| *it.as_bytes()).as_flattened());
        let mark = hash.as_bytes().first_chunk().copied().unwrap_or_default();
        if self.spent.contains_key(&mark) {
            return Admission::Forgotten;
        }
        if self.slots.len() >= MAX_RUNNING + self.finished.len() {
            return Admission::Full;
        }
        let slot = Slot::new(Task {
            id: a2a::new_task_id(),
            context_id: authority.run().into(),
            status: status(TaskState::Working),
            artifacts: None,
            history: None,
            metadata: None,
        });
        self.spent.insert(mark, authority.grant().deadline.timestamp());
        self.slots.insert(key, slot.clone());
        Admission::New(slot)
    }

    pub fn retire(&mut self, owner: Owner, message: Digest) {
        self.finished.push_back((owner, message));
        if self.finished.len() > MAX_FINISHED
            && let Some(oldest) = self.finished.pop_front()
        {
            self.slots.remove(&oldest);
        }
    }

    pub fn of(&self, owner: Owner) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(move |((of, _), _)| *of == owner).map(|(_, slot)| slot)
    }
}

/// Ends a task, unless it has already ended.
pub(super) fn end(slot: &Slot, state: TaskState, artifact: Option<Artifact>) -> bool {
    slot.send_if_modified(|task| {
        let open = !task.status.state.is_terminal();
        if open {
            (task.status, task.artifacts) = (status(state), artifact.map(|one| vec![one]));
        }
        open
    })
}

pub(super) async fn ended(slot: &Slot) {
    // The sender is borrowed, so the channel cannot close.
    let _ = slot.subscribe().wait_for(|task| task.status.state.is_terminal()).await;
}

fn status(state: TaskState) -> TaskStatus {
    TaskStatus { state, message: None, timestamp: Some(Utc::now()) }
}
