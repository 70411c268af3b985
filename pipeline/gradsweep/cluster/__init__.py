"""engine=ray. The only code that imports Ray, which does the scheduling, data movement and retries."""
