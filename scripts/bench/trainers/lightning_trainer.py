"""Lightning's Trainer on a small network. It knows nothing of the executor."""
import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger

from witness import FOLDER, STEPS, STEPS_PER_SAVE, note_step, report


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(32, 4096), torch.nn.Tanh(), torch.nn.Linear(4096, 32))

    def training_step(self, *_):
        note_step(self.global_step)
        # After a resume, Lightning's loader is not where it would have been, so the step's number picks the batch.
        batch = batches[self.global_step % len(batches)]
        loss = torch.nn.functional.mse_loss(self.layers(batch), batch)
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


lightning.seed_everything(1)
model = Model()
batches = torch.randn(STEPS_PER_SAVE, 4, 32)
data = torch.utils.data.DataLoader(range(STEPS_PER_SAVE))
trainer = lightning.Trainer(
    max_steps=STEPS, log_every_n_steps=1, enable_progress_bar=False, accelerator="cpu",
    logger=[TensorBoardLogger(FOLDER), CSVLogger(FOLDER, name="csv", flush_logs_every_n_steps=1)],
    callbacks=[ModelCheckpoint(f"{FOLDER}/checkpoints", save_last=True)],
)
trainer.fit(model, data, ckpt_path="last")
report(model)
