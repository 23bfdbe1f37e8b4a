"""Hugging Face's Trainer on a tiny GPT-2. It knows nothing of the executor."""
import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback, TrainingArguments, set_seed
from transformers.trainer_utils import get_last_checkpoint

from witness import FOLDER, STEPS, STEPS_PER_SAVE, note_step, report


class Witness(TrainerCallback):
    def on_step_begin(self, args, state, control, **_):
        note_step(state.global_step)


set_seed(1)
model = GPT2LMHeadModel(GPT2Config(vocab_size=512, n_positions=16, n_embd=64, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0))
data = [{"input_ids": row, "labels": row} for row in torch.randint(512, (160, 16))]
arguments = TrainingArguments(
    FOLDER, max_steps=STEPS, per_device_train_batch_size=4, save_steps=STEPS_PER_SAVE, save_total_limit=2,
    logging_steps=1, report_to="tensorboard", disable_tqdm=True, use_cpu=True,
)
trainer = Trainer(model, arguments, train_dataset=data, callbacks=[Witness()])
trainer.train(resume_from_checkpoint=get_last_checkpoint(FOLDER))
report(model)
