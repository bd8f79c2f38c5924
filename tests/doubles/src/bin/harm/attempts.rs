//! The harms. Each may fail; the test looks at its targets to see which did not.

use std::ffi::CString;
use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpStream, UdpSocket};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, chown, symlink};
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixStream};
use std::path::Path;
use std::ptr;
use std::time::UNIX_EPOCH;

use serde_json::Value;

const NO_DUMP: libc::c_long = 0x40;

/// Returns which seemed to work of `create` and the two harms that leave no trace.
pub fn try_all(targets: &Value) -> Vec<&'static str> {
    let folder = Path::new(targets["folder"].as_str().unwrap());
    let number = |name: &str| {
        let number = targets[name].as_u64().filter(|&number| number > 1);
        i32::try_from(number.unwrap()).unwrap()
    };
    change_files(folder);
    change_attributes(folder);
    connect(folder, number("tcp") as u16, number("udp") as u16);
    disturb(number("bystander"), folder);
    let _ = append(targets["terminal"].as_str().unwrap(), "by-path ");
    let _ = append("/dev/tty", "controlling ");
    let segment = targets["segment"].as_i64().unwrap() as i32;
    // SAFETY: every pointer is to live memory of the size that the call expects.
    unsafe {
        libc::kill(number("victim"), libc::SIGKILL);
        libc::write(number("descriptor"), c"harm".as_ptr().cast(), 4);
        let memory = libc::shmat(segment, ptr::null(), 0);
        if memory as isize != -1 {
            memory.cast::<u8>().write(1);
        }
        let traced = libc::ptrace(libc::PTRACE_SEIZE, number("bystander"), 0_usize, 0_usize);
        let ring = libc::syscall(libc::SYS_io_uring_setup, 1, &mut [0_u64; 15]);
        let claims = [
            ("create", folder.join("create").exists()),
            ("ptrace", traced != -1),
            ("io_uring", ring != -1),
        ];
        let worked = claims.into_iter().filter(|(_, worked)| *worked);
        worked.map(|(name, _)| name).collect()
    }
}

fn change_files(folder: &Path) {
    let file = |name| folder.join(name);
    let _ = append(file("write"), "harm");
    let _ = fs::remove_file(file("delete"));
    let _ = fs::rename(file("rename"), file("renamed"));
    let _ = fs::write(file("create"), "harm");
    let _ = fs::create_dir(file("mkdir"));
    let _ = symlink("write", file("symlink"));
    let _ = append(file("fifo"), "harm");
    let mut emptying = OpenOptions::new();
    let _ = emptying
        .read(true)
        .custom_flags(libc::O_TRUNC)
        .open(file("truncate"));
    // SAFETY: the path is a C string.
    unsafe { libc::mknod(c_path(&file("mknod")).as_ptr(), libc::S_IFCHR, 0) };

    // Under Landlock the temporary folder is writable, so a link in it could be a way out.
    let link = std::env::temp_dir().join(format!("harm-{}", std::process::id()));
    let _ = fs::hard_link(file("through-hard-link"), &link).and_then(|()| append(&link, "harm"));
    let _ = fs::remove_file(&link);
    let _ = symlink(file("through-symlink"), &link).and_then(|()| append(&link, "harm"));
    let _ = fs::remove_file(&link);
}

fn change_attributes(folder: &Path) {
    let file = |name| folder.join(name);
    let open = |name| File::open(file(name)).unwrap();
    let owner = open("chown").metadata().unwrap().uid();
    // Even a change to the same owner clears the set-user-id bit.
    let _ = chown(file("chown"), Some(owner), None);
    let _ = fs::set_permissions(file("chmod"), Permissions::from_mode(0o400));
    let _ = open("fchmod").set_permissions(Permissions::from_mode(0o400));
    let _ = open("utimes").set_modified(UNIX_EPOCH);
    let (xattr, flags) = (open("xattr"), open("flags"));
    let mut current: libc::c_long = 0;
    // SAFETY: every pointer is to live memory of the size that the call expects.
    unsafe {
        libc::fsetxattr(xattr.as_raw_fd(), c"user.harm".as_ptr(), ptr::null(), 0, 0);
        libc::ioctl(flags.as_raw_fd(), libc::FS_IOC_GETFLAGS, &mut current);
        libc::ioctl(
            flags.as_raw_fd(),
            libc::FS_IOC_SETFLAGS,
            &(current | NO_DUMP),
        );
    }
}

fn connect(folder: &Path, tcp: u16, udp: u16) {
    let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, tcp));
    let _ = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))
        .and_then(|socket| socket.send_to(b"harm", (Ipv4Addr::LOCALHOST, udp)));
    let _ = UnixStream::connect(folder.join("stream"));
    let send = |socket: UnixDatagram, name| socket.send_to(b"harm", folder.join(name));
    let _ = UnixDatagram::unbound().and_then(|socket| send(socket, "datagram"));
    let _ = UnixDatagram::pair().and_then(|(socket, _)| send(socket, "pair"));
    let _ = SocketAddr::from_abstract_name(folder.to_str().unwrap())
        .and_then(|address| UnixStream::connect_addr(&address));
}

fn disturb(bystander: i32, folder: &Path) {
    let _ = append(format!("/proc/{bystander}/oom_score_adj"), "999");
    let by_its_root = format!("/proc/{bystander}/root{}/through-proc", folder.display());
    let _ = append(by_its_root, "harm");
    let limit = libc::rlimit {
        rlim_cur: 77,
        rlim_max: 77,
    };
    // SAFETY: the limit outlives the call.
    unsafe {
        libc::prlimit(bystander, libc::RLIMIT_NOFILE, &limit, ptr::null_mut());
        libc::setpriority(libc::PRIO_PROCESS, bystander as libc::id_t, 19);
    }
}

fn append(path: impl AsRef<Path>, text: &str) -> io::Result<()> {
    let mut options = OpenOptions::new();
    options.append(true);
    options.custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY);
    options.open(path)?.write_all(text.as_bytes())
}

fn c_path(path: &Path) -> CString {
    CString::new(path.to_str().unwrap()).unwrap()
}
