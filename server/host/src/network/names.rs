//! Answers a command's DNS queries with made-up addresses, so that no query leaves the machine.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Mutex, MutexGuard, PoisonError};

use countersign_core::limits::LOOKED_UP_NAMES;
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};

/// The start of a range that is set aside for benchmarks, and so is no host's.
const FIRST: u32 = Ipv4Addr::new(198, 19, 0, 1).to_bits();
const LIFETIME_SECONDS: u32 = 60;

#[derive(Default)]
pub(super) struct Names(Mutex<Table>);

#[derive(Default)]
struct Table {
    in_order: Vec<String>,
    places: HashMap<String, usize>,
}

impl Names {
    /// The name that an address was made up for.
    pub fn of(&self, address: IpAddr) -> Option<String> {
        let IpAddr::V4(address) = address else { return None };
        self.table().in_order.get(address.to_bits().checked_sub(FIRST)? as usize).cloned()
    }

    /// `None` if `query` is not one.
    pub fn reply(&self, query: &[u8]) -> Option<Vec<u8>> {
        let query = Packet::parse(query).ok()?;
        let question = query.questions.first()?;
        let mut reply = Packet::new_reply(query.id());
        reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
        reply.questions.push(question.clone());
        let name = question.qname.to_string().to_ascii_lowercase();
        let is_host = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it))
            && !matches!(name.rsplit('.').next(), Some("" | "invalid" | "arpa"));
        match question.qtype {
            _ if !is_host => *reply.rcode_mut() = RCODE::NameError,
            QTYPE::TYPE(TYPE::A) => match self.address_for(name) {
                Some(address) => reply.answers.push(ResourceRecord::new(
                    question.qname.clone(),
                    CLASS::IN,
                    LIFETIME_SECONDS,
                    RData::A(address.into()),
                )),
                None => *reply.rcode_mut() = RCODE::ServerFailure,
            },
            QTYPE::TYPE(TYPE::AAAA) => {}
            _ => *reply.rcode_mut() = RCODE::Refused,
        }
        reply.build_bytes_vec().ok()
    }

    fn address_for(&self, name: String) -> Option<Ipv4Addr> {
        if name.rsplit('.').next() == Some("localhost") {
            return Some(Ipv4Addr::LOCALHOST);
        }
        let Table { in_order, places } = &mut *self.table();
        if in_order.len() >= LOOKED_UP_NAMES && !places.contains_key(&name) {
            return None;
        }
        let place = places.entry(name).or_insert_with_key(|name| {
            in_order.push(name.clone());
            in_order.len() - 1
        });
        Some(Ipv4Addr::from_bits(FIRST + *place as u32))
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
