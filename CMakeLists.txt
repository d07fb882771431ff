cmake_minimum_required(VERSION 3.16.3...3.19.7 FATAL_ERROR)

project(EUReCA)

# EUReCA.s4ext and EUReCA.json repeat these values, and a test keeps the three in step.
set(EXTENSION_HOMEPAGE "https://github.com/EUReCA-Slicer/SlicerEUReCA")
set(EXTENSION_CATEGORY "Radiotherapy")
set(EXTENSION_CONTRIBUTORS "The EUReCA for 3D Slicer contributors")
set(EXTENSION_DESCRIPTION "Reconstructs cone-beam CT from few projections, maps what the chosen views cover, and compares the result with the vendor's volume. For research only.")
set(EXTENSION_ICONURL "https://raw.githubusercontent.com/EUReCA-Slicer/SlicerEUReCA/main/Resources/EUReCA.png")
set(EXTENSION_SCREENSHOTURLS "https://raw.githubusercontent.com/EUReCA-Slicer/SlicerEUReCA/main/Resources/Screenshots/overview.png https://raw.githubusercontent.com/EUReCA-Slicer/SlicerEUReCA/main/Resources/Screenshots/views.png")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(EUReCASlicer)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
