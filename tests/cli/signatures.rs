//! `belay key`, `allowed_signers`, and signatures as other programs see them.

use std::os::unix::fs::PermissionsExt;

use crate::support::Sandbox;
use crate::verify::{BUNDLE, assert_verdict, closed, declaring};

const SIGNED: &str = "--signers ../signers --require producer";

#[test]
fn racing_first_uses_make_one_private_key() {
    let repo = Sandbox::repo();
    let lines = repo.sh("{ for n in 1 2 3 4 5 6; do belay key & done; wait; } | cat");
    let line = repo.sh("belay key");
    assert_eq!(lines, [line.as_str(); 6].join("\n"));
    assert!(line.starts_with("test@belay.invalid namespaces=\"belay\" ssh-ed25519 "));
    assert_eq!(repo.sh("ls -A ~/.config/belay"), "signing_key");
    let key = repo
        .path("../.config/belay/signing_key")
        .metadata()
        .unwrap();
    assert_eq!(key.permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_named_key_is_never_made_or_replaced() {
    let repo = Sandbox::repo();
    repo.write("../.config/belay/config.toml", "signing_key = '~/id'");
    assert!(
        repo.sh("fails belay key 2>&1; test ! -e ~/id")
            .contains("/id")
    );
    repo.write("../id", "words");
    assert!(
        repo.sh("! belay key 2>&1")
            .contains("not an OpenSSH private key")
    );
    assert_eq!(repo.read("../id"), "words");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn only_a_plain_ed25519_key_from_ssh_keygen_signs() {
    let repo = declaring("true");
    repo.write("../.config/belay/config.toml", "signing_key = '~/id'");
    for options in [
        "-t ed25519 -N secret",
        "-t rsa -b 2048 -N ''",
        "-t ecdsa -N ''",
    ] {
        let said = repo.sh(&format!(
            "ssh-keygen -q {options} -f ~/id; fails belay key 2>&1; rm ~/id*"
        ));
        assert!(
            said.contains("not an Ed25519 key without a passphrase"),
            "{said}"
        );
    }
    repo.sh(
        "ssh-keygen -q -t ed25519 -N '' -f ~/id; echo me $(cat ~/id.pub) > ~/signers
        belay check; belay close -y",
    );
    assert_verdict(&repo, &format!("{BUNDLE} {SIGNED}"), "ok");
}

#[test]
fn allowed_signers_is_read_as_people_save_it() {
    let repo = closed();
    let line = repo.sh("belay key");
    for (text, verdict) in [
        (format!("\u{feff}{line}\r\n"), "ok"),
        (
            format!("# Zoë's team\n\n  {} laptop \n\n", line.replace(' ', "\t")),
            "ok",
        ),
        (format!("# team\r{line}\r"), "ok"),
        (format!("old ssh-rsa AAAA\n{line}"), "ok"),
        (format!("# {line}"), "not_verified"),
        (line.replace("\"belay\"", "\"git\""), "not_verified"),
        (
            line.replace("\"belay\"", "\"belay\",valid-before=20200101"),
            "not_verified",
        ),
        (String::new(), "not_verified"),
    ] {
        repo.write("../signers", text);
        assert_verdict(&repo, &format!("{BUNDLE} {SIGNED}"), verdict);
    }
    repo.write("../signers", format!("\n{}", &line[..line.len() - 9]));
    assert!(
        repo.sh(&format!("! belay verify {BUNDLE} {SIGNED} 2>&1"))
            .contains("line 2")
    );
}

#[test]
#[ignore = "needs securesystemslib"]
fn securesystemslib_verifies_both_envelopes_and_rejects_changed_ones() {
    const SCRIPT: &str = r#"
import base64, hashlib, json, sys
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey

# RFC 8785 writes 1.0 as 1.
number = lambda text: int(float(text)) if float(text).is_integer() else float(text)
bundle, public = json.load(open(sys.argv[1]), parse_float=number), sys.argv[2]
raw = base64.b64decode(public.split()[1])[-32:]
key = SSlibKey(public, "ed25519", "ed25519", {"public": raw.hex()})
ours = bundle["meta"]["context"]["belay"]
carried = ours["receipts"][0]
receipt = {name: value for name, value in carried["receipt"].items() if name != "checks"}
for signed, subject in [(dict(carried["envelope"]), receipt), (ours.pop("signature"), bundle)]:
    envelope = Envelope.from_dict(json.loads(json.dumps(signed)))
    envelope.verify([key], 1)
    canonical = json.dumps(subject, sort_keys=True, separators=(",", ":")).encode()
    digest = json.loads(envelope.payload)["subject"][0]["digest"]["sha256"]
    assert digest == hashlib.sha256(canonical).hexdigest()
    envelope.payload += b" "
    try:
        envelope.verify([key], 1)
    except VerificationError:
        print("rejected")
"#;
    let repo = closed();
    let python = std::env::var_os("BELAY_TEST_PYTHON").unwrap_or("python3".into());
    let key = repo.json("key");
    let arguments = ["-c", SCRIPT, BUNDLE, key["publicKey"].as_str().unwrap()];
    let output = repo.command(python).args(arguments).output().unwrap();
    assert_eq!(output.stdout, b"rejected\nrejected\n", "{output:?}");
}
