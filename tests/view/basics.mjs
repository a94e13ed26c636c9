/* Scenes of the page's everyday use. */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";

import { callsOf, chooseLongest, drag, fact, find, grouped, openTab, page, picture, records, savedCsv, settle, shiftClick, text, trackNames, view } from "./using.mjs";

export default {
    async crowded() {
        const [wide] = callsOf("wide"), [lone] = callsOf("lone"), all = await view();
        const [, y] = await find(all.x(wide.middle), /^wide\n/);
        await page.mouse.move(0, 0);
        await settle();
        const line = await page.locator("#timeline").evaluate((canvas, top) => [...new Uint32Array(canvas.getContext("2d")
            .getImageData(0, top - canvas.getBoundingClientRect().y, canvas.width, 1).data.buffer)], y);
        const between = (from, to) => line.slice(Math.ceil(all.x(from)) + 2, Math.floor(all.x(to)) - 2);
        const blank = new Set(between(wide.start + wide.duration_ns, lone.start));
        assert.ok(blank.size <= 2, "only paper and grid lie between the wide call and the lone one");
        assert.ok(between(all.from, wide.start).every((pixel) => !blank.has(pixel)), "the crowd has no hole");
        assert.ok(between(wide.start, wide.start + wide.duration_ns).every((pixel) => !blank.has(pixel)));
        assert.ok(!blank.has(line[Math.floor(all.x(lone.start))]), "the lone call shows");
    },

    async timeline() {
        const [nap] = callsOf("nap"), stores = callsOf("store"), all = await view();
        const onNap = await find(all.x(nap.middle), /^nap\n/);
        await page.mouse.click(...onNap);
        assert.equal(await fact("Duration"), `${grouped(nap.duration_ns)} ns`);
        assert.match(await fact("Source"), /viewed\.c:\d+$/);
        assert.ok(parseFloat(/blocked \S+ ms (\S+)%/.exec(await text("#details .parts"))[1]) / 100 * nap.duration_ns > 29e6);
        assert.match(await text("tr.current"), /^nap/);
        await find(onNap[0], /^blocked\n.*\nIn clock_nanosleep/);

        await shiftClick(await find(all.x(stores[12].middle), /^store\n/));
        assert.equal(await fact("Exactly"), `${grouped(stores[12].start - nap.start)} ns`);
        assert.match(await fact("From"), /nap$/);
        await page.keyboard.press("Escape");
        assert.match(await text("#details h2"), /slowest/i);

        await page.mouse.move(...onNap);
        await page.mouse.wheel(0, -480);
        await page.waitForFunction((span) => (({ from, to }) => to - from < span / 2)(document.getElementById("timeline").dataset), all.span);
        const near = await view();
        assert.ok(Math.abs(near.x(nap.middle) - onNap[0]) < 5, "the wheel zooms around the pointer");
        await drag(onNap, -100);
        assert.ok(Math.abs((await view()).x(nap.middle) - near.x(nap.middle) + 100) < 1, "the chart follows a drag");
        await page.keyboard.press("w");
        const nearer = await view();
        assert.ok(nearer.span < near.span);
        await page.keyboard.press("a");
        assert.ok((await view()).from < nearer.from);
        await page.keyboard.press("0");
        assert.equal((await view()).span, all.span);

        await find(all.x(nap.middle), /^served\nvalue 13\nin viewed \d+$/);
        await find(all.x(callsOf("job")[12].middle), /^job\n/);
        assert.match(String(await trackNames()), /CPU \d+/);
        await chooseLongest("unfinished");
        assert.match(await text("#details"), /at least[^]*Its end was not seen/);

        await page.click("#whole");
        await page.click("#flat");
        await settle();
        const [, napRow] = await find(40, /^nap$/), [, parseRow] = await find(40, /^parse$/);
        assert.notEqual(napRow, parseRow);
        await page.mouse.click(onNap[0], napRow);
        assert.equal(await fact("Duration"), `${grouped(nap.duration_ns)} ns`);
        await page.mouse.move(onNap[0], parseRow);
        assert.ok(await page.locator("#tip").isHidden(), "nothing parses during the nap");

        const light = await picture(), paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
        assert.equal(await paper(), "rgb(255, 255, 255)");
        await page.click("#theme");
        assert.notEqual(await picture(), light);
        assert.notEqual(await paper(), "rgb(255, 255, 255)");
    },

    async panels() {
        for (const { name, count } of records("stats").filter((row) => row.total_ns))
            assert.equal(await text(`tbody tr:has(td[title="${name}"]) td:nth-child(2)`), grouped(count));
        const parses = callsOf("parse"), plain = await picture();
        await page.keyboard.press("/");
        await page.keyboard.type("PARS");
        assert.equal(await text("#found"), "20 found");
        assert.notEqual(await picture(), plain);
        for (const [key, index] of [["Enter", 0], ["Enter", 1], ["Shift+Enter", 0], ["Shift+Enter", 19]]) {
            await page.keyboard.press(key);
            assert.equal(await fact("Start"), `${(parses[index].start / 1e9).toFixed(9)} s`);
            assert.equal(await text("#found"), `${index + 1} of 20`);
            assert.ok((await view()).span < 2 * parses[index].duration_ns);
        }
        await page.fill("#search", "");

        await chooseLongest("nap");
        assert.equal(await text("#details .verdict"), records("explain", "--name", "nap")[0].sentence);
        const ordinary = parses.sort((a, b) => a.duration_ns - b.duration_ns)[0];
        await page.click("#whole");
        await page.mouse.click(...await find((await view()).x(ordinary.middle), /^parse\n/));
        const explained = execFileSync("sh", ["-c", `${await text("#details .command")} --format jsonl`], { encoding: "utf8", stdio: "pipe" });
        assert.equal(JSON.parse(explained).duration_ns, ordinary.duration_ns);

        await openTab("Flame graph");
        const ticks = records("dump", "--major", "tprof"), end = ordinary.start_ns + ordinary.duration_ns;
        const inside = ticks.filter((tick) => tick.tid === ordinary.tid && tick.ts >= ordinary.start_ns && tick.ts <= end);
        assert.match(await text("#flame-caption"), new RegExp(`^${inside.length} samples? in the selected`));
        await page.keyboard.press("Escape");
        assert.match(await text("#flame-caption"), new RegExp(`^${ticks.length} samples in the whole`));
        assert.match(await text("#frames"), /crunch/);

        await openTab("Event log");
        await page.fill("#filter", "handed -worker");
        assert.match(await text("#log-count"), /^20 of /);
        assert.match(await text("#lines .line:first-child"), /handed over[^]*viewed\.c:\d+/);
        const events = records("dump", "--name", "event");
        await page.click("#lines .line:nth-child(2)");
        await page.click("#lines .line:nth-child(5)", { modifiers: ["Shift"] });
        assert.equal(await fact("Exactly"), `${grouped(events[4].ts - events[1].ts)} ns`);
        await page.check("#within");
        assert.match(await text("#log-count"), /^4 of /);
        const lines = (await savedCsv()).trim().split("\n");
        assert.equal(lines.length, 5);
        assert.match(lines[1], new RegExp(`,${events[1].tid},"viewed","event",.*handed over.*viewed\\.c",${events[1].line}$`));
    },

    async hostile() {
        const names = await text("tbody");
        assert.ok(names.includes("</script><img src=x onerror=alert(1)><!--"), names);
        assert.ok(names.includes(String.raw`it's "quoted" \x1b[31m\xff $(x)`), names);
        await chooseLongest("</script>");
        assert.match(await text("#details h2"), /^<\/script><img/);
        await openTab("Event log");
        const csv = await savedCsv();
        assert.ok(csv.includes(`"'=1+<b>1</b>"`) && csv.includes(`"'@cmd"`) && csv.includes("a\\x3b=SUM(A1)"), csv);
        assert.doesNotMatch(csv, /(^|[,;])"*[=+@-]/m);
        assert.equal(await page.locator("img").count(), 0);
    },

    async summarized() {
        assert.match(await text("#notes"), /too large for one page.*drawn as one.*--from, --to/);
        assert.equal(await text('tbody tr:has(td[title="query"]) td:nth-child(2)'), "60,000");
        for (const { name, max_ns: longest } of records("stats")) {
            await chooseLongest(name);
            assert.equal(await fact("Duration"), `${grouped(longest)} ns`);
        }
        await page.fill("#search", "query");
        assert.match(await text("#found"), /^(\d,)?\d+ found on this page, of 60,000 in the trace$/);
    },

    async losses() {
        assert.match(await text("#notes"), /hooks were lost/);
        const dump = execFileSync("swtrace", ["dump"], { encoding: "utf8", stdio: "pipe", maxBuffer: 1e8 });
        const [, end] = /^ *(\d+\.\d{9}) .*\b(lost|loss)\b/im.exec(dump);
        await find((await view()).x(end * 1e9) - 2, /^[\d,]+ hooks lost\n/);
    },

    async causes() {
        const [slowest] = records("explain");
        await chooseLongest("request");
        assert.equal(await text("#details .verdict"), slowest.sentence);
        const middle = await view().then((shown) => shown.x(shown.from + shown.span / 2));
        await find(middle, new RegExp(`^request\\n[^]*"${slowest.label}" in task ${slowest.task}`));
        await find(middle, new RegExp(`Cause: socket, for the connection to ${slowest.waited_for}, from request_awaiting`));
    },

    async empty() {
        assert.match(await text("#blank"), /Nothing to draw[^]*swtrace record/);
        for (const key of ["w", "d", "f", "0", "t"]) await page.keyboard.press(key);
        await page.fill("#search", "anything");
        await page.keyboard.press("Enter");
        assert.equal(await text("#found"), "0 found");
    },
};
