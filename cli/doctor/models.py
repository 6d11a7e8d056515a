"""The local models, and the device that they run on."""

import json
import sys
from importlib import import_module
from pathlib import Path

from cli.doctor.exam import Exam, Fail, Skip, Warn
from cli.parts import installed
from cli.service.programs import run
from schemas.errors import ClawyardError

FIRST_USE = "The first use downloads it, which needs the network and takes a while."


def faces(exam: Exam) -> str:
    if not installed("vision"):
        raise Skip("The vision extra is not installed.")
    from workers.vision.models.packs import pack_files, pack_folder

    name, fix = (
        exam.settings.vision.face_model,
        "Unpack an InsightFace pack, and name its folder as `vision.face_model`.",
    )
    try:
        if not pack_folder(name).exists():
            raise Warn(f"The face model {name} is not on this host yet.", FIRST_USE)
        detector, recogniser = pack_files(name)
    except ClawyardError as error:
        raise Fail(error.message, fix) from None
    except import_module("google.protobuf.message").DecodeError:
        raise Fail(f"A file in {pack_folder(name)} is damaged.", fix) from None
    return f"{detector.name} finds faces, and {recogniser.name} tells them apart."


def models(exam: Exam) -> str:
    kb, vision = exam.settings.kb, exam.settings.vision
    named = {"kb.model": kb.model} if installed("kb") else {}
    if installed("vision"):
        named |= {
            f"vision.{key}": getattr(vision, key) for key in ("image_model", "pet_model", "detector_model")
        }
    if not named:
        raise Skip("Neither the vision nor the kb extra is installed.")
    missing = [name for key, name in named.items() if not _is_whole(key, name)]
    if missing:
        raise Warn(f"Not on this host yet: {', '.join(missing)}.", FIRST_USE)
    return "The text and image models are on this host, and their weights can be read."


def _is_whole(key: str, name: str) -> bool:
    from huggingface_hub import constants
    from safetensors import SafetensorError, safe_open

    folder = Path(name).expanduser()
    if not folder.is_dir():
        if name.startswith(("/", "~", ".")):
            raise Fail(f"`{key}` names the folder {folder}, which is missing.", "Correct it in config.yaml.")
        # sentence-transformers takes a bare name for one of its own.
        repository = name.removeprefix("hf-hub:") if "/" in name else f"sentence-transformers/{name}"
        folder = Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")
    weights = [
        file
        for ending in ("safetensors", "bin")
        for file in folder.rglob(f"*.{ending}")
        if ".no_exist" not in file.parts
    ]
    try:
        for file in weights:
            if file.suffix == ".safetensors":
                safe_open(file, "numpy")
    except (SafetensorError, OSError):
        raise Fail(f"The weights of {name} are damaged.", f"Delete {folder}, and fetch them again.") from None
    return bool(weights)


def accelerator(exam: Exam) -> str:
    parts = [part for part in ("vision", "kb") if installed(part)]
    if not parts:
        raise Skip("Neither the vision nor the kb extra is installed.")
    # A process of its own, since a broken driver ends the one that touches it.
    timings = json.loads(run(sys.executable, "-P", "-m", "cli.doctor.speed", *parts).splitlines()[-1])
    return judge(timings, {part: getattr(exam.settings, part).device for part in parts})


def judge(timings: dict[str, dict[str, float]], wanted: dict[str, str]) -> str:
    """`timings` has each part's milliseconds by placement: first the chosen one, last the plain CPU."""
    found = []
    for part, times in timings.items():
        (chosen, ours), *_ = times.items()
        plain, setting = list(times.values())[-1], part.replace("faces", "vision")
        if wanted[setting] not in ("auto", "cpu") and chosen.startswith("cpu"):
            raise Fail(
                f"`{setting}.device` is {wanted[setting]}, but {part} can run only on the CPU here.",
                f"Install that device's driver and libraries, or set `{setting}.device: auto`.",
            )
        if not chosen.startswith("cpu") and ours > plain:
            raise Warn(
                f"For {part}, {chosen} takes {ours:.0f} ms and the CPU only {plain:.0f} ms.",
                f"Stop what else uses the device, or set `{setting}.device: cpu`.",
            )
        gain = f", {plain / ours:.1f}x the plain CPU's speed" if len(times) > 1 else ""
        found.append(f"{part}: {ours:.0f} ms on {chosen}{gain}")
    return "; ".join(found) + "."
