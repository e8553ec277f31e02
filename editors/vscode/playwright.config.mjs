import { defineConfig } from "@playwright/test";

export default defineConfig({
  testDir: "test",
  globalSetup: "./test/support/install.mjs",
  // Each has a code-server of its own, and spends much of its time waiting.
  workers: 2,
  // A click can miss what VS Code is still laying out. A test that passes a later time is listed as flaky.
  retries: 2,
  timeout: 180_000,
  expect: { timeout: 30_000 },
  forbidOnly: Boolean(process.env.CI),
  reporter: "list",
});
