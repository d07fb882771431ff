"""The Slicer side of EUReCA. Imports point one way: panels → logic → steps → workspace → scene, worker.

Only `panels` and `application` need Qt. All computing is done by the worker process.
"""
