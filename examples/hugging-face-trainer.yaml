# Hugging Face's Trainer on a spot node. The script is what it would be anywhere else.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: hugging-face-trainer-
spec:
  entrypoint: train
  archiveLogs: true
  templates:
    - name: train
      metadata:
        annotations:
          argoexec-ts/run.checkpoint: 30s # For a real job, 5m
          argoexec-ts/run.checkpoint-marker: '**/trainer_state.json'
          argoexec-ts/sync-logs: 30s
      retryStrategy: { limit: '10', retryPolicy: Always }
      script:
        image: python:3.12-slim # For a real job, an image that has the packages
        command:
          - sh
          - -c
          - pip install --quiet torch transformers accelerate tensorboard && exec python "$0"
        env:
          - { name: PYTHONUNBUFFERED, value: '1' }
        source: |
          import os

          import torch
          from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments, set_seed
          from transformers.trainer_utils import get_last_checkpoint

          set_seed(1)
          os.makedirs("/tmp/run", exist_ok=True)
          model = GPT2LMHeadModel(GPT2Config(vocab_size=512, n_embd=64, n_layer=2, n_head=2))
          data = [{"input_ids": row, "labels": row} for row in torch.randint(512, (1000, 32))]
          arguments = TrainingArguments(
              "/tmp/run", max_steps=5000, save_steps=500, save_total_limit=2, report_to="tensorboard"
          )
          trainer = Trainer(model, arguments, train_dataset=data)
          trainer.train(resume_from_checkpoint=get_last_checkpoint("/tmp/run"))
      outputs:
        artifacts:
          - { name: run, path: /tmp/run }
