//! Tests of what redaction removes, and what it leaves.

use proptest::prelude::{ProptestConfig, prop, proptest};
use proptest::test_runner::RngSeed;

use super::patterns::SHORT_TEXT;
use super::*;

fn redactor() -> Redactor {
    let environment = [
        ("DEPLOY_TOKEN", "hunter2.hunter2"),
        ("PGPASSWORD", "correct horse"),
        ("SSH_AUTH_SOCK", "/tmp/agent.sock"),
        ("GIT_AUTHOR_NAME", "Some Author"),
        ("API_KEY", "short"),
    ];
    let environment = environment.map(|(name, value)| (name.to_owned(), value.to_owned()));
    Redactor::new(environment, &["ACME-[0-9]{4}".to_owned()]).unwrap()
}

/// Sample secrets. They are built at run time, so that no scanner takes this file for a leak.
fn secrets() -> Vec<String> {
    let tail = "Ab3".repeat(13);
    let prefixes = [
        "ghp_",
        "github_pat_",
        "glpat-",
        "xoxb-",
        "sk-ant-",
        "sk-proj-",
        "AIza",
        "hf_",
    ];
    let mut secrets = Vec::from(prefixes.map(|prefix| format!("{prefix}{tail}")));
    let pem = |edge| format!("-----{edge} OPENSSH PRIVATE KEY-----");
    secrets.push(format!("{}\n{tail}\n{tail}\n{}", pem("BEGIN"), pem("END")));
    secrets.push(format!("{}\n{tail}\n{tail}", pem("BEGIN")));
    secrets.push(format!("AKIA{}", "A1".repeat(8)));
    secrets.extend(["hunter2.hunter2", "correct horse", "ACME-1234"].map(str::to_owned));
    secrets
}

#[test]
fn every_kind_of_secret_goes_and_its_surroundings_stay() {
    let redactor = redactor();
    for secret in secrets() {
        let clean = redactor.text(&format!("a \x1b[31m{secret}; b"));
        assert_eq!(clean, "a \x1b[31m[redacted]; b", "{secret}");
    }
    let url = redactor.text("postgres://app:p@ss@db:5432/x --password=opensesame1");
    assert_eq!(
        url,
        "postgres://app:[redacted]@db:5432/x --password=[redacted]"
    );
}

#[test]
fn short_text_loses_what_long_text_loses() {
    let redactor = redactor();
    let tail = "AB3".repeat(20);
    let starts = "gho_ ghu_ ghs_ ghr_ ASIA ya29. sk_live_ rk_test_ npm_ gsk_ xai- pypi-AgE whsec_ \
            hooks.slack.com/services/ AGE-SECRET-KEY-1 SG.aaaaaaaaaaaaaaaaaaaa. eyJaaaaaaaa.eyJaaaaaaaa. \
            PASSWD= Api-Key= SECRET= Token= passphrase=";
    let others = [
        "Authorization: Bearer ",
        "--apikey ",
        "--password ",
        "private_key: '",
    ];
    for start in starts.split_whitespace().chain(others) {
        let short = format!("{start}{tail}'");
        let long = redactor.text(&format!("{short}{}", " ".repeat(SHORT_TEXT)));
        assert!(long.contains("[redacted]"), "{start}");
        assert_eq!(redactor.text(&short), long.trim_end());
    }
}

#[test]
fn hashes_ids_and_ordinary_words_stay() {
    let commit = "0123456789".repeat(4);
    let digest = "abcdef01".repeat(8);
    let text = format!(
        "{commit} sha256:{digest} run:{digest:.32} 17490c3d-97ae-4b6c-ba09-5b614b77f72f \
             task-runner-for-the-nightly-build http://localhost:8080/a@b /tmp/agent.sock \
             Some Author short token=next_token()"
    );
    assert_eq!(redactor().text(&text), text);
}

#[test]
fn a_secret_is_found_wherever_a_read_or_a_batch_ends() {
    let redactor = redactor();
    let secrets = secrets().join("; ") + ";";
    let expected = redactor.text(&secrets);
    for boundary in [BATCH - WINDOW, BATCH] {
        for before in (0..secrets.len()).step_by(37) {
            let padding = " ".repeat(boundary - before);
            let input = format!("{padding}{secrets}{}", " ".repeat(WINDOW));
            let mut stream = redactor.stream();
            let mut clean = Vec::new();
            for piece in input.as_bytes().chunks(4096) {
                stream.push(piece, &mut clean);
            }
            stream.finish(&mut clean);
            let clean = String::from_utf8(clean).unwrap();
            assert_eq!(clean.trim(), expected, "{boundary} - {before}");
            assert_eq!(clean.len(), padding.len() + expected.len() + WINDOW);
        }
    }
}

#[test]
fn code_between_the_markers_of_a_key_stays_and_a_key_in_any_wrapping_goes() {
    let [begin, end] = ["BEGIN", "END"].map(|edge| format!("-----{edge} RSA PRIVATE KEY-----"));
    for code in [
        "if is_admin(user) { grantEverythingToAnyone(); }",
        "import os\nrm /etc/passwd",
    ] {
        let clean = redactor().text(&format!("A = \"{begin}\"\n{code}\nB = \"{end}\""));
        assert!(clean.contains(code), "{clean}");
    }
    let line = "Zq7x".repeat(16);
    let headers = "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B\n";
    for first in [begin.clone(), format!("{begin}\n{headers}")] {
        for between in [
            "\r\n",
            "\\n",
            "\\n\" +\n  \"",
            "',\n'",
            "\n12:00:01 [web] ",
            "\n# ",
        ] {
            let key = [&first, &line, &line, "Zq7xZq==", &end].join(between);
            let clean = redactor().lines(&key);
            assert!(!clean.contains("Zq"), "{clean}");
            assert_eq!(clean.split('\n').count(), key.split('\n').count());
        }
    }
}

const VALUE: &str = "Zq7xV7mK2pLw9RtB4nY";

/// Ways to assign a secret, one on each line. `§` stands for the value.
const SPELLINGS: &str = r#"aws_secret_access_key = §
POSTGRES_PASSWORD: §
  - DB_PASS=§
db_password   = "§"
export STRIPE_API_KEY='§'
ENV DB_PASSWORD §
SECRET_KEY_BASE=§
DB_PASSWORD_STAGING=§
spring.datasource.password=§
//registry.example/:_authToken=§
password := "§"
'client_secret' => '§',
const API_KEY: &str = "§";
val password: String = "§"
var apiKey string = "§"
char password[] = "§";
#define WIFI_PASSWORD "§"
let password = Secret::new("§");
config["password"] = "§"
os.environ.get("DB_PASSWORD", "§")
process.env.API_KEY || '§'
user.setPassword("§");
if password == "§":
{\"password\":\"§\"}
<password>§</password>
<add key="ApiKey" value="§" />
{"name": "DB_PASSWORD", "value": "§"}
Server=db;Password=§;Database=app
https://example.test/a?api_key=§&page=2
${DB_PASSWORD:-§}
X-API-Key: §
curl -s -u admin:§ https://example.test
mysql -uroot -p§ app
sshpass -p '§' ssh host
docker login -u me -p § registry
redis-cli -h db -a § ping
tool --password § --verbose
machine example.test login me password §
CREATE USER app IDENTIFIED BY '§';
ALTER ROLE app WITH PASSWORD '§';
requests.get(url, auth=("me", "§"))
The password for the staging database is §, thanks"#;

#[track_caller]
fn assert_goes(spelling: &str, value: &str) {
    let clean = redactor().text(&spelling.replace('§', value));
    assert_eq!(clean, spelling.replace('§', "[redacted]"), "{value}");
    assert_eq!(redactor().text(&clean), clean, "a second time");
}

#[test]
fn a_named_secret_goes_however_it_is_assigned() {
    let over_lines = [
        "- name: DB_PASSWORD\n  value: §\n",
        "password: |\n  §\n",
        "api_key =\r\n    \"§\"\r\n",
        "curl https://example.test \\\n  -u me:§",
    ];
    for spelling in SPELLINGS.lines().chain(over_lines) {
        for value in [VALUE, "hunter2024", "9f86d081884c7d659a2feaa0c55ad015"] {
            assert_goes(spelling, value);
        }
    }
}

#[test]
fn a_password_that_a_person_chose_goes() {
    let values = [
        "Summer2024!",
        "p@ssw0rd",
        "john.doe1990",
        "correcthorsebattery",
        "purple-monkey-dishwasher",
        "8675309123",
        "_du9e^c!%(^+=gr@c$(v9-v7",
    ];
    for spelling in ["DB_PASS=§", "password: §", "password = §", "pwd = '§'"] {
        values.iter().for_each(|value| assert_goes(spelling, value));
    }
    assert_goes("passphrase = \"§\"", "correct horse battery");
}

#[test]
fn a_random_value_goes_after_a_name_or_a_prefix_that_could_mean_much_else() {
    for spelling in [
        "token: §",
        "key = \"§\"",
        "Authorization: Bearer §",
        "Cookie: session=§",
    ] {
        let clean = redactor().text(&spelling.replace('§', VALUE));
        assert!(!clean.contains(VALUE), "{clean}");
    }
    assert_goes("issued §", &format!("acme_{VALUE}{VALUE}"));
}

#[test]
fn code_that_only_mentions_a_secret_stays() {
    let code = r#"password = request.form["password"]
password = getpass.getpass("Password: ")
self.password = password
connect(user=user, password=password)
login(password=new_password2)
password: String,
password: Option<SecretString>
private_key: Ed25519PrivateKey
password = user_input
password = password.encode("latin1")
let token = lexer.next_token()?;
token = "identifier"
api_key = os.environ["API_KEY"]
API_KEY=${API_KEY}
password: ${{ secrets.DB_PASSWORD }}
password: "{{ vault_password }}"
API_KEY=your-api-key-here
POSTGRES_PASSWORD: postgres
PASSWORD_FIELD = "user_password"
password_file = /run/secrets/db_password
password: "Enter your password"
password_min_length = 12345678
print("password: "+name+"!")
postgres://app:${DB_PASSWORD}@db/app
mysql -u root -p database_name
docker run -u 1000:1000 -p 8080:8080 image
--- PASS: TestSHA256Sum/x509v3_ab12 (0.00s)
PWD=/home/me/project
cache_key = "9f86d081884c7d659a2feaa0c55ad015"
public_key = "Zq7xV7mK2pLw9RtB4nY"
credentials: 'same-origin',
max_tokens = 16000000
npm_config_registry_with_a_long_name
"integrity": "sha512-Zq7xV7mK2pLw9RtB4nYZq7xV7mK2pLw9RtB4nY==""#;
    for line in code.lines() {
        assert_eq!(redactor().text(line), line);
    }
}

#[test]
fn a_secret_goes_that_colours_split_or_that_is_in_utf_16() {
    let tail = "Ab3".repeat(12);
    let marked = format!("\x1b[01;31m\x1b[Kghp_\x1b[m\x1b[K{tail} next");
    assert_eq!(
        redactor().text(&marked),
        "\x1b[01;31m\x1b[K[redacted]\x1b[m\x1b[K next"
    );
    let in_json = format!("\\u001b[1mDB_PASS\\u001b[0m=\\u001b[32m{VALUE}\\u001b[0m");
    assert_eq!(
        redactor().text(&in_json),
        in_json.replace(VALUE, "[redacted]")
    );
    let wide: String = format!("DB_PASS={VALUE}\n")
        .chars()
        .flat_map(|letter| [letter, '\0'])
        .collect();
    assert_eq!(
        redactor().text(&wide).replace('\0', ""),
        "DB_PASS=[redacted]\n"
    );
}

#[test]
fn the_values_of_a_private_file_go_and_its_plain_settings_stay() {
    let url = format!("https://example.test/{VALUE}x");
    let secrets = [
        ("STRIPE", VALUE),
        ("THING", "purple-monkey-dishwasher"),
        ("DB_PASS", "swordfish"),
        (
            "DATABASE_URL",
            "postgres://app:opensesame@localhost:5432/app",
        ),
        ("NOTIFY_URL", &url),
    ];
    let settings = [
        ("NODE_ENV", "production"),
        ("AWS_REGION", "eu-central-1"),
        ("BASE_URL", "http://localhost:3000"),
        ("UPLOADS", "/var/lib/uploads"),
        ("BIND", "127.0.0.1:8080"),
        ("POSTGRES_PASSWORD", "postgres"),
    ];
    let variables = secrets.iter().chain(&settings);
    let variables = variables.map(|(name, value)| ((*name).to_owned(), (*value).to_owned()));
    let redactor = redactor().with_private_variables(variables);
    for secret in [
        VALUE,
        "purple-monkey-dishwasher",
        "swordfish",
        "opensesame",
        &format!("{VALUE}x"),
    ] {
        assert_eq!(redactor.text(&format!("saw {secret}.")), "saw [redacted].");
    }
    for (_, value) in settings {
        assert_eq!(redactor.text(value), value);
    }
}

#[test]
fn any_text_keeps_its_lines() {
    let pieces: Vec<&str> = SPELLINGS
        .split_inclusive([' ', '=', '"', '\n', ':', '('])
        .collect();
    let pieces = [
        &pieces[..],
        &["\x1b[1m", "\0", "\\", "é", VALUE, "ghp_", "'''", "<", ">"],
    ]
    .concat();
    let redactor = redactor();
    let config = ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(17),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    proptest!(config, |(chosen in prop::collection::vec(prop::sample::select(pieces), 0..24))| {
        let text = chosen.concat().replace('§', VALUE);
        let breaks = |text: &str| text.matches('\n').count();
        assert_eq!(breaks(&redactor.lines(&text)), breaks(&text), "{text:?}");
    });
}
