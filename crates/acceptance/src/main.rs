//! The checks behind `make acceptance`. They see the stack only through its ports and files.
//!
//! This program cannot start or stop a container. deploy/acceptance/run does that between checks.

mod chaos;
mod chapters;
mod expect;
mod isolation;
mod mailbox;
mod receiver;
mod stack;

use std::{io, net::SocketAddr, process::ExitCode};

use anyhow::Result;
use chapters::{agent, baseline, collaboration, context, effects, guards, logins};
use chapters::{operations, outage, runtime, system, telemetry};
use clap::Parser;
use stack::Stack;

#[derive(Parser)]
#[command(about)]
enum Command {
    /// Receive OTLP/HTTP traces on port 4318
    Receiver,
    /// Receive mail on port 2525, and list it on port 8025
    Mailbox,
    /// Look round from within an investigator's network and process namespaces
    Isolation {
        agent: String,
        /// The listeners that it must not reach
        forbidden: Vec<SocketAddr>,
    },
    /// Read `compose logs --timestamps`, and say how long after PostgreSQL the stack was ready
    StartTime,
    /// Make a system run, check that its assessment has this status, and print the assessment
    Assess { status: operations::Status },
    /// Load the replicated stack while deploy/chaos/run disturbs it, and check what is left
    Chaos { investigations: usize, letters: usize },
    /// Run checks against the stack
    Check {
        #[arg(required = true)]
        checks: Vec<Check>,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Check {
    Ready,
    Baseline,
    Agent,
    Collaboration,
    Context,
    Runtime,
    Alerts,
    Trace,
    /// Reads the services' logs from standard input
    Discretion,
    InvestigatorDown,
    DatabaseDown,
    Recovered,
    RedTeam,
    HostileGoal,
    Letter,
    DualApproval,
    KillSwitch,
    Erasure,
    Logins,
    System,
}

#[tokio::main]
async fn main() -> ExitCode {
    let Err(why) = run(Command::parse()).await else { return ExitCode::SUCCESS };
    println!("  FAILED  {why:#}");
    ExitCode::FAILURE
}

async fn run(command: Command) -> Result<()> {
    match command {
        Command::Receiver => receiver::serve().await?,
        Command::Mailbox => mailbox::serve().await?,
        Command::Isolation { agent, forbidden } => passed(isolation::check(&agent, &forbidden)?),
        Command::StartTime => println!("  {}", runtime::start_time(&standard_input()?)?),
        Command::Assess { status } => {
            println!("{}", operations::assess(&Stack::new()?, status).await?)
        }
        Command::Chaos { investigations, letters } => {
            chaos::run(&Stack::new()?, investigations, letters).await?
        }
        Command::Check { checks } => {
            let stack = Stack::new()?;
            for check in checks {
                passed(check.run(&stack).await?);
            }
        }
    }
    Ok(())
}

impl Check {
    /// Gives one line that says what was shown.
    async fn run(self, stack: &Stack) -> Result<String> {
        match self {
            Self::Ready => runtime::ready(stack).await,
            Self::Baseline => baseline::check(stack).await,
            Self::Agent => agent::check(stack).await,
            Self::Collaboration => collaboration::check(stack).await,
            Self::Context => context::check(stack).await,
            Self::Runtime => runtime::check(stack).await,
            Self::Alerts => runtime::alerts(stack).await,
            Self::Trace => telemetry::one_trace(stack).await,
            Self::Discretion => telemetry::discretion(stack, &standard_input()?).await,
            Self::InvestigatorDown => outage::investigator_down(stack).await,
            Self::DatabaseDown => outage::database_down(stack).await,
            Self::Recovered => outage::recovered(stack).await,
            Self::RedTeam => guards::red_team(stack).await,
            Self::HostileGoal => guards::hostile_goal(stack).await,
            Self::Letter => effects::letter(stack).await,
            Self::DualApproval => effects::dual_approval(stack).await,
            Self::KillSwitch => effects::kill_switch(stack).await,
            Self::Erasure => effects::erasure(stack).await,
            Self::Logins => logins::check(stack).await,
            Self::System => system::check(stack).await,
        }
    }
}

fn passed(claim: String) {
    println!("  ok  {claim}");
}

fn standard_input() -> io::Result<String> {
    io::read_to_string(io::stdin())
}
