//! Whether the devices are those of `scripts/mlx5-model`.

pub fn is_here() -> bool {
    std::env::var_os("MLX5_MODEL_SOCKET").is_some()
}

pub fn traps_doorbells() -> bool {
    is_here() && std::env::var_os("MLX5_MODEL_TRAP").is_some()
}

/// Whether the engine should take the direct path. It does not ask the engine, which may have fallen back.
pub fn is_driven_directly() -> bool {
    let is_wanted = tagwire::Settings::from_env().is_ok_and(|settings| settings.mlx5_direct);
    is_here() && cfg!(target_arch = "x86_64") && is_wanted
}
