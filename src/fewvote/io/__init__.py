"""Files in and out: tables, prediction files, the model file and exports."""
