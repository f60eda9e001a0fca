//! Whether the devices are those of `scripts/mlx5-model`.

pub fn is_here() -> bool {
    std::env::var_os("MLX5_MODEL_SOCKET").is_some()
}

pub fn traps_doorbells() -> bool {
    is_here() && std::env::var_os("MLX5_MODEL_TRAP").is_some()
}
