//! Starts a stdio server where it cannot read what is ours.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use tokio::process::Command;

use crate::Server;

const PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// What programs need in order to start, resolve names and check certificates.
const SYSTEM: [&str; 12] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib64",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/ssl/certs",
    "/etc/resolv.conf",
    "/etc/hosts",
    "/etc/nsswitch.conf",
];

/// `private` are the files and folders that it must not see.
pub(crate) fn command(
    server: &Server,
    credential: Option<&str>,
    private: &[PathBuf],
) -> Result<Command, String> {
    let (program, arguments) = server.command.split_first().ok_or("its command is empty")?;
    let mut command =
        if server.trusted { Command::new(program) } else { sandbox(server, private)? };
    command.env_clear().env("PATH", PATH).env("HOME", "/tmp");
    if server.trusted {
        command.envs(&server.env);
    } else {
        // Set inside, or a PATH or LD_LIBRARY_PATH meant for the server would choose its own bwrap.
        command.args(server.env.iter().flat_map(|(name, value)| ["--setenv", name, value]));
        command.args(["--", program]);
    }
    command.args(arguments);
    command.envs(server.credential_variable.as_deref().zip(credential));
    // Its messages could hold arguments, which no log may.
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    Ok(command)
}

/// Bubblewrap, with no namespace shared and an empty root.
fn sandbox(server: &Server, private: &[PathBuf]) -> Result<Command, String> {
    let mut command = Command::new("bwrap");
    command.args(["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]);
    command.args(server.network.then_some("--share-net"));
    command.args(["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--chdir", "/tmp"]);
    let system = SYSTEM.iter().map(Path::new).filter(|path| path.exists());
    let read = system.chain(server.read.iter().map(PathBuf::as_path)).map(|it| ("--ro-bind", it));
    for (how, path) in read.chain(server.write.iter().map(|path| ("--bind", path.as_path()))) {
        let real = path.canonicalize().map_err(|why| format!("{}: {why}", path.display()))?;
        let ours = private.iter().filter_map(|path| path.canonicalize().ok());
        if let Some(ours) = { ours }.find(|it| it.starts_with(&real) || real.starts_with(it)) {
            return Err(format!("{} would let it see {}", path.display(), ours.display()));
        }
        command.arg(how).arg(real).arg(path);
    }
    Ok(command)
}
