"""What is wrong: one module for each rule, in a folder for each family."""
