"""A front for MiniStack that adds what no emulator has: ECS placement and scaling, and ECR's cache.

It reads only what was deployed, and imports nothing from the product.
"""
