//! The TCP sockets of this machine.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::IpAddr;

const LISTENING: &str = "0A";

/// The addresses on which something listens on this port.
pub(crate) fn listening_addresses(port: u16) -> Vec<IpAddr> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(File::open);
    let rows = tables.into_iter().flatten().flat_map(|table| {
        let lines = BufReader::new(table).lines().skip(1);
        // The kernel lists the listening sockets first.
        lines.map_while(|line| listener(&line.ok()?))
    });
    rows.filter(|row| row.1 == port).map(|row| row.0).collect()
}

fn listener(row: &str) -> Option<(IpAddr, u16)> {
    let mut fields = row.split_whitespace();
    let (address, port) = fields.nth(1)?.split_once(':')?;
    fields.nth(1).filter(|state| *state == LISTENING)?;
    // The address is printed as 32-bit words in the machine's byte order.
    let mut bytes = Vec::new();
    for start in (0..address.len()).step_by(8) {
        bytes.extend(
            u32::from_str_radix(address.get(start..start + 8)?, 16)
                .ok()?
                .to_ne_bytes(),
        );
    }
    let address = match <[u8; 4]>::try_from(bytes) {
        Ok(bytes) => IpAddr::from(bytes),
        Err(bytes) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?),
    };
    Some((address.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    #[test]
    fn rows_of_both_families_are_read() {
        let read = |address| listener(&format!("0: {address}:1F90 00000000:0000 0A 00")).unwrap();
        assert_eq!(read("0100007F"), ("127.0.0.1".parse().unwrap(), 8080));
        assert_eq!(
            read("00000000000000000000000001000000").0.to_string(),
            "::1"
        );
        assert_eq!(
            read("0000000000000000FFFF00000100007F").0.to_string(),
            "127.0.0.1"
        );
        assert_eq!(listener("0: 0100007F:1F90 0100007F:0050 01 00"), None);
    }
}
