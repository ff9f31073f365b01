"""From a saved file back to a proved network."""

from __future__ import annotations

from epsnet.api.arguments.options import read_path
from epsnet.api.firmware.files import is_source
from epsnet.api.firmware.result import Firmware
from epsnet.api.results.approximation import Approximation, from_record
from epsnet.certificate.record import METADATA_KEY, read_record
from epsnet.errors import InputError, ProofError
from epsnet.files import FilePath
from epsnet.importers.onnx.chain import read_chain


def load(path: FilePath) -> Approximation | Firmware:
    """Read a saved `Approximation` or `Firmware`, and prove its certificate again.

    The figures of the result come from the new proof, never from the file.

    Raises:
        InputError: The file cannot be read, or epsnet did not write it.
        ProofError: The certificate is damaged, or does not prove the figures and shape it states.
    """
    if is_source(read_path(path)):
        from epsnet.api.firmware.making import load_firmware

        try:
            return load_firmware(read_path(path))
        except ProofError as error:
            raise ProofError(f"Cannot load {path}. {error}") from None
    network, metadata = read_chain(read_path(path))
    if METADATA_KEY not in metadata:
        raise InputError(
            f"{path} holds a network but no epsnet metadata, so it has no formula and no proof. "
            "Only files saved from an approximation can be loaded. For a fit, use Fit.load."
        )
    try:
        return from_record(network, read_record(metadata[METADATA_KEY]))
    except (InputError, ProofError) as error:
        raise type(error)(f"Cannot load {path}. {error}") from None
