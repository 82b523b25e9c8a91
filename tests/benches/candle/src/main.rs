//! What tracing adds to a real program: candle's Llama, decoding, with its own `tracing` spans.
//!
//! `cargo run --release --manifest-path tests/benches/candle/Cargo.toml`

#[expect(dead_code, reason = "the other benchmarks use the rest")]
#[path = "../../overhead/rounds.rs"]
mod rounds;
#[path = "../../overhead/traced.rs"]
mod traced;

use candle_core::{D, DType, Device, Result, Tensor};
use candle_nn::{VarBuilder, VarMap};
use candle_transformers::models::llama::{Cache, Config, Llama};

const PROMPT: usize = 128;

fn main() -> Result<()> {
    let device = Device::new_cuda(0)?;
    // The shape of Llama 3 8B.
    let config = Config {
        intermediate_size: 14_336,
        vocab_size: 128_256,
        num_key_value_heads: 8,
        ..Config::config_7b_v2(false)
    };
    let source = random_weights(&config, &device)?;
    let load = || Llama::load(source.clone(), &config).unwrap();

    let mut cache = Cache::new(true, DType::BF16, &config, &device)?;
    load().forward(
        &Tensor::zeros((1, PROMPT), DType::U32, &device)?,
        0,
        &mut cache,
    )?;
    // Always the same token, so that steps do not grow.
    let decode = |model: &Llama| {
        let token = Tensor::new(&[[1_u32]], &device)?;
        let logits = model.forward(&token, PROMPT, &mut cache.clone())?;
        logits.argmax(D::Minus1)?.to_vec1::<u32>()
    };
    traced::compare("candle's Llama", load, |model| _ = decode(model).unwrap());
    Ok(())
}

fn random_weights(config: &Config, device: &Device) -> Result<VarBuilder<'static>> {
    let variables = VarMap::new();
    Llama::load(
        VarBuilder::from_varmap(&variables, DType::BF16, device),
        config,
    )?;
    // Or each operation would be kept for a backward pass.
    let variables = variables.data().lock().unwrap();
    let tensors = variables
        .iter()
        .map(|(name, it)| (name.clone(), it.as_detached_tensor()));
    Ok(VarBuilder::from_tensors(
        tensors.collect(),
        DType::BF16,
        device,
    ))
}
