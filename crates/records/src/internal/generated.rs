//! The usual names of what package managers, builds and tools generate in a project.

const DEPENDENCIES: &[&str] = &[
    ".bundle",
    ".deps",
    ".direnv",
    ".gems",
    ".pixi",
    ".terraform",
    ".yarn",
    "Carthage",
    "Pods",
    "__pypackages__",
    "bower_components",
    "deps",
    "jspm_packages",
    "lua_modules",
    "node_modules",
    "site-packages",
    "third-party",
    "third_party",
    "vendor",
];
const BUILT: &[&str] = &[
    ".build",
    ".dart_tool",
    ".gradle",
    ".mypy_cache",
    ".next",
    ".nox",
    ".nuxt",
    ".output",
    ".pytest_cache",
    ".stack-work",
    ".svelte-kit",
    ".tox",
    ".turbo",
    ".zig-cache",
    "__pycache__",
    "_build",
    "bin",
    "build",
    "builddir",
    "cjs",
    "classes",
    "dist",
    "dist-newstyle",
    "esm",
    "gen",
    "generated",
    "lib",
    "obj",
    "out",
    "target",
    "zig-out",
];
const BUILT_PREFIXES: &[&str] = &["bazel-", "build-", "cmake-build-"];
const BUILT_EXTENSIONS: &[&str] = &["a", "class", "dylib", "o", "pyc", "so", "tsbuildinfo"];
const CACHES: &[&str] = &[
    ".angular",
    ".astro",
    ".cache",
    ".coverage",
    ".DS_Store",
    ".docusaurus",
    ".eslintcache",
    ".expo",
    ".hypothesis",
    ".ipynb_checkpoints",
    ".nx",
    ".nyc_output",
    ".parcel-cache",
    ".pnpm-store",
    ".ruff_cache",
    ".sass-cache",
    ".stylelintcache",
    ".vite",
    "DerivedData",
    "cache",
    "coverage",
    "coverage.xml",
    "htmlcov",
    "playwright-report",
    "test-results",
];
const CACHE_EXTENSIONS: &[&str] = &["egg-info", "pid", "swp"];

/// Whether a folder of this name holds installed dependencies.
pub fn is_dependencies(name: &str) -> bool {
    DEPENDENCIES.contains(&name)
}

/// Whether a build writes a file or folder of this name.
pub fn is_build_output(name: &str) -> bool {
    BUILT.contains(&name)
        || BUILT_PREFIXES.iter().any(|start| name.starts_with(start))
        || is_compiled(name)
}

/// Whether the extension is that of a compiler's output.
pub fn is_compiled(name: &str) -> bool {
    BUILT_EXTENSIONS.contains(&extension(name))
}

/// Whether a tool writes a file or folder of this name for itself, and can write it again.
pub fn is_cache(name: &str) -> bool {
    CACHES.contains(&name) || CACHE_EXTENSIONS.contains(&extension(name))
}

/// Whether a file of this name is a log, or a report of tests or coverage.
pub fn is_report(name: &str) -> bool {
    ["log", "out", "lcov", "prof", "tap"].contains(&extension(name))
        || ["junit", "report", "results", "coverage", "lcov", "TEST-"]
            .iter()
            .any(|word| name.contains(word))
}

fn extension(name: &str) -> &str {
    name.rsplit_once('.').map_or("", |(_, end)| end)
}
