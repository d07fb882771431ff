"""The module panel. It shows the state and calls the logic, and holds nothing that a script would miss."""
