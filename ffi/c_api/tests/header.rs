use std::path::Path;

#[test]
fn the_committed_header_is_what_cbindgen_generates() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let fresh = Path::new(env!("CARGO_TARGET_TMPDIR")).join("petrel.h");
    cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap())
        .with_src(root.join("ffi/c_api/src/lib.rs"))
        .generate()
        .unwrap()
        .write_to_file(&fresh);
    let committed = root.join("include/petrel.h");
    assert!(
        std::fs::read(&fresh).ok() == std::fs::read(&committed).ok(),
        "the header is stale. Run: cp {} {}",
        fresh.display(),
        committed.display()
    );
}
