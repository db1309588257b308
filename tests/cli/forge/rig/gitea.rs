//! One real Gitea for all the tests of a process, from BELAY_TEST_GITEA.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::json;

use super::{Backend, Kind, Request, wire};

const NOBODY: u32 = 65534;
/// Its input ends with this process, however that ends.
const KEEPER: &str =
    r#""$0" web > log 2>&1 & read -r _; kill -9 $!; wait; rm -rf "$GITEA_WORK_DIR""#;

static SERVER: LazyLock<(Backend, Child)> = LazyLock::new(start);
static REPOSITORIES: AtomicUsize = AtomicUsize::new(0);

pub fn new_repository() -> Backend {
    let name = format!("app-{}", REPOSITORIES.fetch_add(1, Ordering::SeqCst));
    let backend = Backend {
        repo: format!("maintainer/{name}"),
        ..SERVER.0.clone()
    };
    backend.call(
        "maintainer",
        "POST /user/repos",
        json!({ "name": name, "default_branch": "main" }),
    );
    backend.call(
        "maintainer",
        "PUT collaborators/robot",
        json!({ "permission": "write" }),
    );
    backend.call(
        "maintainer",
        "POST labels",
        json!({ "name": "belay", "color": "#00aa00" }),
    );
    backend
}

fn start() -> (Backend, Child) {
    let program = std::env::var("BELAY_TEST_GITEA").expect("BELAY_TEST_GITEA, as .ci/run sets it");
    let dir = tempfile::TempDir::with_prefix("belay-gitea-")
        .unwrap()
        .keep();
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let settings = format!(
        "[server]\nHTTP_ADDR=127.0.0.1\nHTTP_PORT={}\nROOT_URL=http://{address}/\nDISABLE_SSH=true\nOFFLINE_MODE=true\nLFS_START_SERVER=true
[database]\nDB_TYPE=sqlite3\nSQLITE_JOURNAL_MODE=WAL\nSQLITE_TIMEOUT=30000
[security]\nINSTALL_LOCK=true\nPASSWORD_HASH_ALGO=pbkdf2_v1
[cron.update_checker]\nENABLED=false\n",
        address.port()
    );
    std::fs::create_dir_all(dir.join("custom/conf")).unwrap();
    std::fs::write(dir.join("custom/conf/app.ini"), settings).unwrap();
    // Gitea does not run as root.
    let is_root = rustix::process::geteuid().is_root();
    for path in ["", "custom", "custom/conf", "custom/conf/app.ini"]
        .into_iter()
        .filter(|_| is_root)
    {
        std::os::unix::fs::chown(dir.join(path), Some(NOBODY), Some(NOBODY)).unwrap();
    }
    let command = |program: &str| {
        let mut command = Command::new(program);
        command
            .current_dir(&dir)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", &dir).env("GITEA_WORK_DIR", &dir);
        command.envs(std::env::var_os("USER").map(|user| ("USER", user)));
        if is_root {
            command.uid(NOBODY).gid(NOBODY).env("USER", "nobody");
        }
        command
    };
    let run = |arguments: &str| {
        let output = command(&program)
            .args(arguments.split(' '))
            .output()
            .unwrap();
        assert!(output.status.success(), "gitea {arguments}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    run("migrate");
    let tokens = BTreeMap::from(["maintainer", "robot", "outsider"].map(|name| {
        let created = run(&format!(
            "admin user create --username {name} --email {name}@belay.invalid --random-password --must-change-password=false --access-token --access-token-scopes all"
        ));
        let line = created.lines().find(|line| line.contains("Access token")).unwrap();
        (name, line.rsplit(' ').next().unwrap().to_owned())
    }));
    let keeper = command("sh")
        .args(["-c", KEEPER, &program])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let (address, health) = (
        address.to_string(),
        Request {
            method: "GET".into(),
            target: "/api/healthz".into(),
            headers: BTreeMap::new(),
            body: Vec::new(),
        },
    );
    let is_up = |_| {
        std::thread::sleep(Duration::from_millis(100));
        wire::send(&address, &health).is_ok_and(|response| response.status == 200)
    };
    assert!(
        (0..1200).any(is_up),
        "{:?}",
        std::fs::read_to_string(dir.join("log"))
    );
    (
        Backend {
            kind: Kind::Gitea,
            address,
            repo: String::new(),
            tokens,
        },
        keeper,
    )
}
