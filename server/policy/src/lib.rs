//! Shell analysis, the destructive floor, rules and the gate, with no I/O.
