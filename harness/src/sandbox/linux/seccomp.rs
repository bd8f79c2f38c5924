//! The system call filter, which closes the ways out that namespaces and Landlock leave open.

use std::io;
use std::mem::offset_of;

use libc::*;

use super::checked;
use crate::sandbox::Sandbox;

#[cfg(target_arch = "x86_64")]
const AUDIT_ARCH: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const AUDIT_ARCH: u32 = 0xc000_00b7;
/// Later calls were not reviewed, and programs still do without them. The x32 calls are above too.
const LAST_KNOWN: c_long = SYS_set_mempolicy_home_node;

const ALLOW: u32 = SECCOMP_RET_ALLOW;
const REFUSE: u32 = SECCOMP_RET_ERRNO | EACCES as u32;
const MISSING: u32 = SECCOMP_RET_ERRNO | ENOSYS as u32;
const NOT_A_TERMINAL: u32 = SECCOMP_RET_ERRNO | ENOTTY as u32;
/// Does nothing and reports success.
const PRETEND: u32 = SECCOMP_RET_ERRNO;

/// io_uring would make calls behind the filter's back, and keyrings belong to no namespace.
const NEVER: &[c_long] = &[SYS_io_uring_setup, SYS_add_key, SYS_request_key, SYS_keyctl];
const SHARED_IPC: &[c_long] = &[
    SYS_shmget,
    SYS_shmat,
    SYS_shmctl,
    SYS_semget,
    SYS_semop,
    SYS_semtimedop,
    SYS_semctl,
    SYS_msgget,
    SYS_msgsnd,
    SYS_msgrcv,
    SYS_msgctl,
    SYS_mq_open,
    SYS_mq_unlink,
];
/// Landlock does not guard these, and a filter cannot see which file is meant. Refusing them
/// would stop git or a plain copy from working in the scratch folder.
const FILE_ATTRIBUTES: &[c_long] = &[
    SYS_fchmod,
    SYS_fchmodat,
    SYS_fchown,
    SYS_fchownat,
    SYS_utimensat,
    SYS_setxattr,
    SYS_lsetxattr,
    SYS_fsetxattr,
    SYS_removexattr,
    SYS_lremovexattr,
    SYS_fremovexattr,
];
#[cfg(target_arch = "x86_64")]
const OLD_FILE_ATTRIBUTES: &[c_long] = &[
    SYS_chmod,
    SYS_chown,
    SYS_lchown,
    SYS_utime,
    SYS_utimes,
    SYS_futimesat,
];
#[cfg(target_arch = "aarch64")]
const OLD_FILE_ATTRIBUTES: &[c_long] = &[];
/// These work on any process of the same user.
const SCHEDULING: &[c_long] = &[
    SYS_setpriority,
    SYS_ioprio_set,
    SYS_sched_setaffinity,
    SYS_sched_setattr,
    SYS_sched_setparam,
    SYS_sched_setscheduler,
];

pub(super) struct Filter(Vec<sock_filter>);

/// That the bits of an argument under a mask have a value.
#[derive(Clone, Copy)]
struct Test {
    argument: usize,
    mask: u32,
    value: c_int,
}

fn is(argument: usize, value: c_int) -> Test {
    masked(argument, u32::MAX, value)
}

fn masked(argument: usize, mask: u32, value: c_int) -> Test {
    Test {
        argument,
        mask,
        value,
    }
}

impl Filter {
    pub(super) fn new(sandbox: Sandbox) -> Self {
        let mut filter = Self(vec![
            load(offset_of!(seccomp_data, arch)),
            jump(BPF_JEQ, AUDIT_ARCH, 1, 0),
            verdict(MISSING),
            load(offset_of!(seccomp_data, nr)),
            jump(BPF_JGT, LAST_KNOWN as u32, 0, 1),
            verdict(MISSING),
        ]);
        filter.answer(NEVER, MISSING);
        match sandbox {
            Sandbox::Namespaces => {
                // Other families, such as vsock, are not private to a network namespace.
                let private = [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK];
                let private = private.map(|family| [is(0, family)]);
                filter.allow_only(SYS_socket, &private, REFUSE);
            }
            Sandbox::Landlock => filter.complete_landlock(),
        }
        filter.0.push(verdict(ALLOW));
        filter
    }

    fn complete_landlock(&mut self) {
        // A Unix stream socket reaches nobody without `connect`, whereas a datagram one would.
        // Routing sockets only list the network interfaces.
        let unix = |kind| [is(0, AF_UNIX), masked(1, 0xf, kind)];
        let routing = [is(0, AF_NETLINK), is(2, NETLINK_ROUTE)];
        let sockets = [unix(SOCK_STREAM), unix(SOCK_SEQPACKET), routing];
        self.allow_only(SYS_socket, &sockets, REFUSE);
        self.allow_only(SYS_socketpair, &sockets, REFUSE);
        self.answer(&[SYS_connect], REFUSE);
        self.answer(SHARED_IPC, REFUSE);
        for calls in [FILE_ATTRIBUTES, OLD_FILE_ATTRIBUTES, SCHEDULING] {
            self.answer(calls, PRETEND);
        }
        self.allow_only(SYS_prlimit64, &[[is(0, 0)]], REFUSE);
        // Requests for terminals, pipes and sockets. Others change files opened only for reading.
        let requests = [0x5400, 0x8900].map(|family| [masked(1, 0xff00, family)]);
        self.allow_only(SYS_ioctl, &requests, NOT_A_TERMINAL);
    }

    fn answer(&mut self, calls: &[c_long], action: u32) {
        for &call in calls {
            self.0
                .extend([jump(BPF_JEQ, call as u32, 0, 1), verdict(action)]);
        }
    }

    /// Allows a call that passes all tests of any one case.
    fn allow_only<const N: usize>(&mut self, call: c_long, cases: &[[Test; N]], otherwise: u32) {
        let mut block = Vec::new();
        for tests in cases {
            for (position, test) in tests.iter().enumerate() {
                let to_next_case = 3 * (N - 1 - position) + 1;
                block.extend([
                    load(offset_of!(seccomp_data, args) + test.argument * size_of::<u64>()),
                    statement(BPF_ALU | BPF_AND | BPF_K, test.mask),
                    jump(BPF_JEQ, test.value as u32, 0, to_next_case as u8),
                ]);
            }
            block.push(verdict(ALLOW));
        }
        block.push(verdict(otherwise));
        self.0
            .push(jump(BPF_JEQ, call as u32, 0, block.len() as u8));
        self.0.extend(block);
    }

    pub(super) fn enforce(&self) -> io::Result<()> {
        let program = sock_fprog {
            len: self.0.len() as u16,
            filter: self.0.as_ptr().cast_mut(),
        };
        // SAFETY: the kernel only reads the program, which outlives the call.
        checked(unsafe { syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) }).map(drop)
    }
}

fn load(offset: usize) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset as u32)
}

fn verdict(action: u32) -> sock_filter {
    statement(BPF_RET | BPF_K, action)
}

/// Skips `jt` instructions if the comparison holds, else `jf`.
fn jump(comparison: u32, operand: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter {
        jt,
        jf,
        ..statement(BPF_JMP | comparison | BPF_K, operand)
    }
}

fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k,
    }
}
