//! The Supervisor: runs, delegation, the join and acceptance.
