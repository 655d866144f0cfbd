//! Network namespaces for tests, so that none of them reaches a real network, and the probes that
//! several crates' tests use.

use rustix::thread::{move_into_link_name_space, LinkNameSpaceType};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

/// Names the test that a process was isolated for.
const MARKER: &str = "PETREL_ISOLATED_TEST";
/// After this long, a test that hangs is killed.
const LIFETIME_SECONDS: u32 = 120;
/// Only a failing test waits this long, so it can be generous to a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// As the first line of a test, runs the rest of it in a process of its own, in a new network
/// namespace that has only loopback. Where namespaces are forbidden, prints that it is skipped.
#[macro_export]
macro_rules! isolated {
    () => {
        fn here() {}
        if !$crate::testing::enter(here) {
            return;
        }
    };
}

/// Whether this is the isolated process. If not, the test has passed there or has been skipped.
#[doc(hidden)]
pub fn enter<F>(_function_in_test: F) -> bool {
    let path = std::any::type_name::<F>().trim_end_matches("::here");
    let (_crate, name) = path.split_once("::").expect("a test's path starts with its crate");
    if std::env::var(MARKER).is_ok_and(|isolated| isolated == name) {
        raise_loopback();
        return true;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([name, "--exact", "--include-ignored", "--nocapture"]).env(MARKER, name);
    // A developer's ROS_DOMAIN_ID would part those that read it from those that do not.
    for (variable, _) in std::env::vars_os() {
        if variable.as_encoded_bytes().starts_with(b"ROS_") {
            command.env_remove(variable);
        }
    }
    let (user, group) = id_maps();
    // SAFETY: the closure only makes system calls; its paths are too short to be allocated.
    unsafe { command.pre_exec(move || isolate_process(&user, &group)) };
    match command.output() {
        Ok(output) => {
            let report = String::from_utf8_lossy(&output.stdout);
            print!("{report}{}", String::from_utf8_lossy(&output.stderr));
            assert!(output.status.success(), "{name} failed in its namespace: {}", output.status);
            assert!(report.contains("running 1 test"), "no test is named {name}");
        }
        // Not `eprintln!`, which the test harness hides for a test that passes.
        Err(error) => {
            let _ =
                writeln!(io::stderr(), "SKIPPED {name}: cannot make a network namespace: {error}");
        }
    }
    false
}

/// Isolates a program that has no other thread yet, such as an example in the documentation. Where
/// namespaces are forbidden, prints that it is skipped, and exits.
pub fn isolate_example() {
    let (user, group) = id_maps();
    if let Err(error) = isolate_process(&user, &group) {
        eprintln!("SKIPPED an example: cannot make a network namespace: {error}");
        std::process::exit(0);
    }
    raise_loopback();
}

fn id_maps() -> (String, String) {
    let map = |id| format!("0 {id} 1");
    (map(rustix::process::geteuid().as_raw()), map(rustix::process::getegid().as_raw()))
}

fn unshare(flags: i32) -> io::Result<()> {
    // SAFETY: callers unshare namespaces only, never memory or descriptors.
    crate::checked(unsafe { libc::unshare(flags) } as isize).map(drop)
}

fn isolate_process(user_map: &str, group_map: &str) -> io::Result<()> {
    if unshare(libc::CLONE_NEWNET).is_err() {
        unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNET)?;
        std::fs::write("/proc/self/setgroups", "deny")?;
        std::fs::write("/proc/self/uid_map", user_map)?;
        std::fs::write("/proc/self/gid_map", group_map)?;
    }
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
    // SAFETY: takes no pointer.
    unsafe { libc::alarm(LIFETIME_SECONDS) };
    Ok(())
}

fn raise_loopback() {
    let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::DGRAM, None).unwrap();
    // SAFETY: all zeros is a valid `ifreq`, which is what this request reads.
    let result = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_MULTICAST) as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    crate::checked(result as isize).expect("cannot bring loopback up");
}

/// A further network namespace within an isolated test. It starts with only loopback.
pub struct Host(File);

impl Host {
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        assert!(std::env::var_os(MARKER).is_some(), "start the test with `isolated!()`");
        let create = || {
            unshare(libc::CLONE_NEWNET).unwrap();
            raise_loopback();
            Self(File::open("/proc/thread-self/ns/net").unwrap())
        };
        std::thread::spawn(create).join().unwrap()
    }

    /// Runs `work` on a thread in this host. The sockets and threads that it makes stay there.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let inside = || {
            move_into_link_name_space(self.0.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
            work()
        };
        std::thread::scope(|scope| scope.spawn(inside).join().unwrap())
    }

    /// Joins this host to the caller's by a cable named `name` at both ends. The caller's end is
    /// `10.0.SUBNET.1`, and this one's is `10.0.SUBNET.2`.
    pub fn connect(&self, name: &str, subnet: u8) {
        let namespace = format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd());
        shell(&format!("ip link add {name} type veth peer name {name} netns {namespace}"));
        let raise = |end: u8| {
            shell(&format!("ip addr add 10.0.{subnet}.{end}/24 dev {name}; ip link set {name} up"));
        };
        raise(1);
        self.run(|| raise(2));
    }
}

/// Runs commands such as `ip` and `tc` in the calling thread's namespace, and returns their output.
pub fn shell(script: &str) -> String {
    assert!(std::env::var_os(MARKER).is_some(), "start the test with `isolated!()`");
    let script = format!("PATH=$PATH:/usr/sbin:/sbin; {script}");
    let output = Command::new("sh").args(["-ec", &script]).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Makes these system calls fail as missing, for the calling thread and those that it starts.
pub fn remove_system_calls(numbers: &[libc::c_long]) {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for number in numbers {
        steps.push(step(libc::BPF_JMP | libc::BPF_JEQ, 1, *number as u32));
        steps.push(step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32));
    }
    steps.push(step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW));
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    rustix::thread::set_no_new_privs(true).unwrap();
    let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
    // SAFETY: the kernel copies the program, which outlives the call.
    crate::checked(unsafe { libc::prctl(libc::PR_SET_SECCOMP, mode, &program) } as isize).unwrap();
}

#[track_caller]
pub fn eventually(what: &str, mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < PATIENCE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn open_descriptors() -> usize {
    std::fs::read_dir("/proc/self/fd").unwrap().count()
}

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

/// A global allocator that counts each thread's allocations.
pub struct Counting;

impl Counting {
    /// Those of the calling thread so far.
    pub fn allocations(&self) -> usize {
        ALLOCATIONS.get()
    }
}

// SAFETY: the system allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(block, layout) }
    }
}
