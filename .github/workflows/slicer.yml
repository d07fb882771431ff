# Installs the extension into the official Slicer as a user would, and tests it there.
name: Slicer

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  installed:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      SLICER_EXECUTABLE: ${{ github.workspace }}/../slicer/Slicer
      EURECA_IS_INSTALLED: "1"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      - name: Install the system libraries
        run: |
          sudo apt-get update
          sudo apt-get install -y xvfb libgl1-mesa-dri libglu1-mesa libnss3 libpulse-mainloop-glib0 \
            libasound2t64 qt5dxcb-plugin libsm6

      - name: Download the current release of Slicer
        run: |
          mkdir ../slicer
          curl --fail --location --retry 3 --output ../slicer.tar.gz \
            "https://download.slicer.org/download?os=linux&stability=release"
          tar --extract --file ../slicer.tar.gz --directory ../slicer --strip-components 1

      - name: Build the archive
        run: |
          version=$(basename ../slicer/share/Slicer-*)
          echo "ARCHIVE=$(python Packaging/build_archive.py --slicer "${version#Slicer-}")" >> "$GITHUB_ENV"

      - name: Install it through the extension manager
        run: >
          xvfb-run -a "$SLICER_EXECUTABLE" --no-splash --no-main-window
          --python-script Testing/slicer/app/install.py archive "$ARCHIVE"

      - name: Restart, and install the missing packages
        run: >
          xvfb-run -a "$SLICER_EXECUTABLE" --no-splash --no-main-window
          --python-script Testing/slicer/app/install.py packages

      - name: Add what the refined method needs
        run: ../slicer/bin/PythonSlicer -m pip install torch -r EUReCASlicer/Resources/requirements-network.txt

      - name: Run the tests
        run: |
          python -m pip install ".[network]" pytest packaging "slicer-core==5.12.4.0"
          python -m pytest Testing/slicer
