//! The engine on the simulated NIC.

mod model;
