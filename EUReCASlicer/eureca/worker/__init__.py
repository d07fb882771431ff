"""A process that computes for an application, and keeps the scan and the model warm between requests.

`python -m eureca.worker FOLDER` exchanges one JSON object per line over its standard streams. Arrays
travel as .npy files in FOLDER.

    in   {"id": 1, "call": NAME, "arguments": {...}}     NAME is a key of `calls.CALLS`
         {"cancel": 1}
    out  {"pid": 123}, then {"ready": true}
         {"id": 1, "fraction": 0.5, "step": "..."}       progress
         {"id": 1, "partial": ...}                       a part of the answer
         {"id": 1, "value": ..., "files": [...], "warnings": [...]}
         {"id": 1, "error": {"kind": "...", "message": "...", ...}}

A request names all that it needs, so a new worker can take over from one that died. When its input
closes, the worker deletes FOLDER and exits.
"""
