"""Signed calls to a tenant's own services, in Standard Webhooks form. No table of its own."""
