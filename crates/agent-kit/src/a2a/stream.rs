//! A task as a stream of events: how it stands now, and then how it ends.

use a2a::{StreamResponse, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent};
use futures::{Stream, StreamExt, stream};

use super::tasks::{Slot, ended};

pub(super) fn events(slot: Slot) -> impl Stream<Item = StreamResponse> {
    let now = slot.borrow().clone();
    let open = !now.status.state.is_terminal();
    let later = stream::iter(open.then_some(slot)).then(async |slot| {
        ended(&slot).await;
        stream::iter(ending(slot.borrow().clone()))
    });
    stream::iter([StreamResponse::Task(now)]).chain(later.flatten())
}

fn ending(Task { id, context_id, status, artifacts, .. }: Task) -> Vec<StreamResponse> {
    let artifact = |artifact| {
        StreamResponse::ArtifactUpdate(TaskArtifactUpdateEvent {
            task_id: id.clone(),
            context_id: context_id.clone(),
            artifact,
            append: None,
            last_chunk: Some(true),
            metadata: None,
        })
    };
    let mut events: Vec<_> = artifacts.into_iter().flatten().map(artifact).collect();
    let update = TaskStatusUpdateEvent { task_id: id, context_id, status, metadata: None };
    events.push(StreamResponse::StatusUpdate(update));
    events
}
