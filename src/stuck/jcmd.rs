//! Takes a JVM's thread dump with the JDK's `jcmd`.

use std::time::Duration;

use tempfile::TempPath;
use tokio::time::timeout;

use crate::process::{jdk, scan::ProcessInfo};

const LIMIT: Duration = Duration::from_secs(3);
/// `jcmd` knocks with SIGQUIT, which ends a JVM that is too young to handle it. Ages are whole seconds.
const SAFE_AGE: Duration = Duration::from_secs(3);

/// `None` if `jcmd` cannot have it.
pub async fn thread_dump(jvm: &ProcessInfo) -> Option<String> {
    if jvm.age < SAFE_AGE {
        return None;
    }
    let mut jcmd = jdk::tool(jvm.java()?, "jcmd")?;
    jcmd.args([&jvm.pid.to_string(), "Thread.print"]);
    // `jcmd` knocks with a file in the JVM's folder too, which is the user's. If it is cut short it leaves that behind.
    let knock = jvm.directory.as_ref().map(|folder| folder.join(format!(".attach_pid{}", jvm.pid)));
    let _removed_on_drop = knock.map(TempPath::try_from_path);
    let output = timeout(LIMIT, jcmd.output()).await.ok()?.ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}
