import { defineConfig } from "vite";

export default defineConfig({
  // Relative, so that a proxy may serve the Workbench under any path.
  base: "./",
  logLevel: "warn",
  build: {
    outDir: "../build/web",
    emptyOutDir: true,
    license: { fileName: "licenses.txt" },
    chunkSizeWarningLimit: 1000,
    // Libraries say "use client", which matters only to pages that a server renders.
    rolldownOptions: {
      onLog(level, log, print) {
        if (log.code !== "MODULE_LEVEL_DIRECTIVE") print(level, log);
      },
    },
  },
  // The server refuses a request whose Origin differs from its Host, so the proxy keeps both.
  server: { proxy: { "/api": { target: "http://127.0.0.1:8640", changeOrigin: false } } },
});
