//! A real `llama-server` that Belay starts and stops. The model is far too small to review
//! anything: this tests the protocol alone.

use std::env;
use std::net::TcpStream;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Sandbox, isolated};

const PORT: u16 = 8081;
const FLAGS: &str = "--alias smol --host 127.0.0.1 --offline --no-ui --threads 1 \
    --ctx-size 8192 --parallel 1 --temp 0";
/// Left alone, the model writes findings until its cap, even with a penalty on repeats. So its
/// usual template is followed by a short reply to copy, which the schema in the prompt selects.
const TEMPLATE: &str = r#"{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content }}<|im_end|>
{% endfor %}{% for time in range(2) %}<|im_start|>assistant
{% if '"synthesis"' in messages[0].content -%}
{"synthesis": "Ready.", "questions": [], "verdict": "PASS"}
{%- elif '"ranking"' in messages[0].content -%}
{"adjudications": [], "ranking": ["Review A", "Review B"]}
{%- else -%}
{"findings": [], "overall": "Sound."}
{%- endif %}<|im_end|>
<|im_start|>user
Say that again.<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"#;

#[test]
#[ignore = "needs llama-server, a model and unshare"]
fn one_server_serves_the_whole_round_and_is_stopped() {
    isolated(|| {
        let repo = Sandbox::repo();
        configure(&repo);
        repo.write("a", "c\n");

        let mut review = repo.belay_command("review --models smol,smol --chair smol --out ../out");
        let status = review.status().unwrap();
        let manifest: Value = repo.read("../out/run.json").parse().unwrap();
        println!("{manifest:#}");

        assert!(status.success(), "{status}");
        assert_eq!(manifest["status"], "complete");
        assert!(manifest["verdict"]["verdict"].is_string());
        let seats = &manifest["seatUsage"];
        for usage in [&seats["smol#1"], &seats["smol#2"], &manifest["chairUsage"]] {
            assert!(usage["tokens"]["input"].as_u64().unwrap() > 0);
            assert!(usage["tokens"]["output"].as_u64().unwrap() > 0);
        }
        repo.belay("validate ../out/run.json");

        let server = manifest["sharedServer"]["goPid"].as_u64().unwrap();
        assert!(!Path::new(&format!("/proc/{server}")).exists());
        assert!(TcpStream::connect(("127.0.0.1", PORT)).is_err());
    });
}

fn configure(repo: &Sandbox) {
    let [program, model] =
        ["BELAY_TEST_LLAMA", "BELAY_TEST_MODEL"].map(|name| env::var(name).expect(name));
    let port = PORT.to_string();
    let mut serve = vec![&*program, "--model", &model, "--port", &port];
    serve.extend(
        FLAGS
            .split_whitespace()
            .chain(["--chat-template", TEMPLATE]),
    );
    let config = format!(
        r#"[providers.local]
kind = "openai"
base_url = "http://127.0.0.1:{PORT}/v1"
serve = {}

[models.smol]
provider = "local"
id = "smol"
context = 8192
max_output = 100
"#,
        json!(serve)
    );
    repo.write("../.config/belay/config.toml", config);
}
