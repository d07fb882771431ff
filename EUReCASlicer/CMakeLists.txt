set(MODULE_NAME EUReCASlicer)

# These patterns are the install list. Packaging/build_archive.py reads them too, and a test fails if a
# file in this folder matches none of them.
file(GLOB_RECURSE MODULE_PYTHON_SCRIPTS CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
  "EUReCASlicer.py"
  "EUReCASlicerLib/*.py"
  "eureca/*.py"
  )

file(GLOB_RECURSE MODULE_PYTHON_RESOURCES CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
  "Resources/*.png"
  "Resources/*.txt"
  "eureca/*.cu"
  "eureca/*.json"
  "eureca/*.md"
  "eureca/*.safetensors"
  "eureca/*.toml"
  "eureca/*.typed"
  )

slicerMacroBuildScriptedModule(
  NAME ${MODULE_NAME}
  SCRIPTS ${MODULE_PYTHON_SCRIPTS}
  RESOURCES ${MODULE_PYTHON_RESOURCES}
  WITH_GENERIC_TESTS
  )
