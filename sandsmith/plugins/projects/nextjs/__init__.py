"""Next.js with the App Router and TypeScript, built with pnpm."""

from sandsmith.plugins.projects.nextjs.kind import NextJs

__all__ = ["NextJs"]
