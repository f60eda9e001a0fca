//! A polling RDMA engine.
