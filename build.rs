//! Relocating a position-independent executable takes longer than all else that a hook does for a
//! read-only tool. See `docs/performance.md`.

fn main() {
    let setting = |name: &str| std::env::var(name).unwrap_or_default();
    let is_glibc =
        setting("CARGO_CFG_TARGET_OS") == "linux" && setting("CARGO_CFG_TARGET_ENV") == "gnu";
    // Whoever links statically, or chooses a relocation model, has decided this already.
    let flags = setting("CARGO_ENCODED_RUSTFLAGS");
    let is_decided = flags.contains("relocation-model")
        || setting("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if is_glibc && !is_decided {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
