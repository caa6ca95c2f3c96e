//! Lets plain cargo link the module, as xtask does. maturin would not need it.

fn main() {
    pyo3_build_config::add_extension_module_link_args();
}
