//! `import` and `export`, and using what was imported.
