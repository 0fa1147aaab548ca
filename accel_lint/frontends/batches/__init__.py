"""`--batch-by`: split the fixes into git branches that can be reviewed and merged one by one."""
