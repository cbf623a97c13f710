"""Traces in the formats of PyTorch's profiler and of rocprof, from lists of launches."""

import csv
import json

import ck_gen
from tools.support.toolchain import kernel_names

ROCPROF_V3 = "Kind,Agent_Id,Queue_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp"
ROCPROF_V1 = "Index,gpu-id,queue-id,KernelName,pid,BeginNs,EndNs"


def _timed(launches):
    """A launch is a list of kernels, each a name and its microseconds."""
    now = 1_700_000_000_000_000
    for correlation, kernels in enumerate(launches, 1):
        for name, microseconds in kernels:
            yield name, correlation, now, microseconds
            now += microseconds + 1


def write_chrome(file, launches):
    with file.open("w") as out:
        out.write('{"schemaVersion": 1, "traceEvents": [\n')
        for name, correlation, start, duration in _timed(launches):
            event = {"ph": "X", "cat": "kernel", "name": name, "pid": 0, "tid": 7, "ts": start}
            arguments = {"correlation": correlation, "stream": 7, "grid": [304, 1, 1]}
            out.write(json.dumps(event | {"dur": duration, "args": arguments}) + ",\n")
        out.write('{"ph": "X", "cat": "cpu_op", "name": "aten::mm", "ts": 0, "dur": 99}\n]}\n')
    return file


def write_rocprof(file, launches, header=ROCPROF_V3):
    with file.open("w", newline="") as out:
        writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(header.split(","))
        for name, correlation, start, duration in _timed(launches):
            writer.writerow([0, 2, 1, name, correlation, start * 1000, (start + duration) * 1000])
    return file


def traced_ids(binary, catalog, scratch):
    """For each instance that `trace` sees among a binary's kernels, the ids that fit it."""
    return ids_of_kernels(kernel_names(binary, scratch), catalog, scratch)


def ids_of_kernels(names, catalog, scratch):
    launches = [[(name, 1)] for name in names]
    profile = ck_gen.read_trace(write_rocprof(scratch / "trace.csv", launches), catalog)
    unnamed = [k.name for k in profile.kernels if not k.instances and "Gridwise" in k.name]
    assert [name[:2000] for name in unnamed if "kernel_elementwise" not in name] == []
    return [[entry.id for entry in k.instances] for k in profile.kernels if k.instances]
