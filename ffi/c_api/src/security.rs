//! Security, whose plugins are loaded only for a participant that asks for them. Linking OpenSSL
//! would cost every process start-up time and memory.

use crate::error::{Failure, Result, PETREL_BAD_KEYSTORE, PETREL_UNSUPPORTED};
use crate::pointer::path;
use petrel_security_api::{fingerprint, Enclave, Files, Load};
use std::ffi::{c_char, c_void, CString};
use std::os::unix::ffi::OsStringExt;
use std::sync::Arc;

const LIBRARY: &str = "libpetrel_security.so";

/// The files of a DDS-Security enclave: PEM, and S/MIME for the governance and the permissions.
#[repr(C)]
pub struct petrel_security_files_t {
    pub identity_ca: *const c_char,
    pub certificate: *const c_char,
    pub private_key: *const c_char,
    pub permissions_ca: *const c_char,
    pub governance: *const c_char,
    pub permissions: *const c_char,
    /// May be null.
    pub revocation_list: *const c_char,
}

impl petrel_security_files_t {
    pub(crate) unsafe fn load(&self, domain: u32) -> Result<Arc<dyn Enclave>> {
        // SAFETY: the contract.
        let optional = |text| unsafe { path(text) };
        let required = |text, name| optional(text).ok_or_else(|| Failure::null(name));
        let files = Files {
            identity_ca: required(self.identity_ca, "identity_ca")?,
            certificate: required(self.certificate, "certificate")?,
            private_key: required(self.private_key, "private_key")?,
            permissions_ca: required(self.permissions_ca, "permissions_ca")?,
            governance: required(self.governance, "governance")?,
            permissions: required(self.permissions, "permissions")?,
            revocation_list: optional(self.revocation_list),
        };
        let unavailable =
            |cause| Failure::new(PETREL_UNSUPPORTED, format!("security needs {LIBRARY}: {cause}"));
        plugins().map_err(unavailable)?(&files, domain)
            .map_err(|cause| Failure::new(PETREL_BAD_KEYSTORE, cause))
    }
}

/// Opens the plugins' library, which lies beside this one, for good.
fn plugins() -> std::result::Result<Load, String> {
    // SAFETY: all zero is a valid Dl_info, whose name is null or lives as long as this library.
    let own = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(plugins as *const c_void, &mut info);
        path(info.dli_fname).unwrap_or_default()
    };
    let name =
        CString::new(own.with_file_name(LIBRARY).into_os_string().into_vec()).unwrap_or_default();
    // SAFETY: the names are terminated, and so is dlerror's text. The entry has this signature,
    // and returns a Load only to a caller whose build lays the plugins' types out as its own does.
    unsafe {
        let error = || path(libc::dlerror()).unwrap_or_default().display().to_string();
        let library = libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
        if library.is_null() {
            return Err(error());
        }
        let entry = libc::dlsym(library, b"petrel_security_entry\0".as_ptr().cast());
        let entry =
            std::mem::transmute::<*mut c_void, Option<extern "C" fn(u64) -> *const ()>>(entry);
        let load = entry.ok_or_else(error)?(fingerprint());
        std::mem::transmute::<*const (), Option<Load>>(load)
            .ok_or_else(|| "it comes from another build than libpetrel.so".to_owned())
    }
}
