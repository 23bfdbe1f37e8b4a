"""What the proof needs to see of a trainer: where it starts, and the weights that it ends with."""
import hashlib
import os
import time

FOLDER = "/tmp/run"
STEPS = 600
STEPS_PER_SAVE = 20
os.makedirs(FOLDER, exist_ok=True)
has_begun = False


def note_step(step):
    global has_begun
    if not has_begun:
        print(f"starting at step {step}.", flush=True)
    has_begun = True
    # A tiny model would be done before anything could happen to it.
    if os.path.exists("/control/slow"):
        time.sleep(0.1)


def report(model):
    digest = hashlib.sha256()
    for tensor in model.state_dict().values():
        digest.update(tensor.numpy().tobytes())
    with open("/tmp/weights", "w") as file:
        file.write(digest.hexdigest())
