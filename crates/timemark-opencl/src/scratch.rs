use std::sync::Arc;

use timemark_core::{Result, Scratch};

use crate::object::{Memory, Queue};

pub(crate) struct ScratchBuffer {
    pub(crate) memory: Memory,
    pub(crate) queue: Arc<Queue>,
}

impl Scratch for ScratchBuffer {
    fn fill(&mut self) -> Result<()> {
        self.queue.fill(&self.memory).map(drop)
    }
}
