"""What codemods write with: edits, imports, layout and the spellings of a device."""
