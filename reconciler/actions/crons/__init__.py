"""The actions on a CronWorkflow, one file each."""
