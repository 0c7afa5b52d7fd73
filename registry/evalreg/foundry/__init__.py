"""The only code that imports the Azure SDKs."""
