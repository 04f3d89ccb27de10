use std::{process::ExitCode, sync::Arc};

use caseops_agent_kit::Agent;
use caseops_store::Store;
use caseops_tool_kit::{Tool, Toolbox};

use crate::Settings;

/// The whole program, with whatever is added to it.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     caseops::App::default().main()
/// }
/// ```
#[derive(Clone, Default)]
pub struct App {
    agents: Vec<Agent>,
    pub(crate) tools: Vec<AddedTool>,
}

#[derive(Clone)]
pub(crate) struct AddedTool {
    pub manifests: &'static str,
    pub add: Arc<dyn Fn(Toolbox, Store) -> Toolbox + Send + Sync>,
}

impl App {
    /// Adds a tool, with the text of its reviewed manifest. It is made once the database is open.
    pub fn tool<T: Tool>(mut self, make: fn(Store) -> T, manifest: &'static str) -> Self {
        let add = Arc::new(move |tools: Toolbox, store| tools.with(make(store)));
        self.tools.push(AddedTool { manifests: manifest, add });
        self
    }

    /// Adds an investigator to every collaboration run and system run.
    pub fn investigator(mut self, agent: Agent) -> Self {
        self.agents.push(agent);
        self
    }

    /// Runs the command line. Exits with 0 when done, 1 when it failed, and 2 on wrong usage.
    pub fn main(self) -> ExitCode {
        crate::commands::main(self)
    }

    /// The investigators that this program can run itself.
    pub(crate) fn roster(&self, settings: &Settings) -> Vec<Agent> {
        let document = match &settings.model {
            Some(model) => caseops_document::reading_agent(model.seconds),
            None => caseops_document::agent(),
        };
        let own = [caseops_coverage::agent(), document, caseops_risk::agent()];
        own.into_iter().chain(self.agents.clone()).collect()
    }
}
