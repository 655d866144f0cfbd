fn main() {
    println!("cargo:rerun-if-changed=ffi/c_api/build.rs");
    println!("cargo:rustc-cdylib-link-arg=-Wl,-soname,libpetrel.so");
    // Never unloaded: a participant's thread and the fork handlers may outlive a dlclose.
    println!("cargo:rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
