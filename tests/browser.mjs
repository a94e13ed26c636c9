/*
 * Headless Chromium, from $CHROMIUM or the PATH, or with ENGINE=firefox the system's Firefox.
 * Neither can look up a host's name.
 */
import { execFileSync } from "node:child_process";

import playwright from "playwright-core";

const onPath = (program) => execFileSync("which", [program], { encoding: "utf8" }).trim();

export function launch() {
    // Playwright's usual driver needs its own build of Firefox. This one speaks WebDriver BiDi.
    if (process.env.ENGINE === "firefox") {
        return playwright._bidiFirefox.launch({
            channel: "moz-firefox", executablePath: onPath("firefox-esr"), firefoxUserPrefs: { "network.dns.disabled": true },
        });
    }
    return playwright.chromium.launch({
        executablePath: process.env.CHROMIUM || onPath("chromium"),
        args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    });
}
