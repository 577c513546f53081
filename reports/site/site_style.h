// The report's style sheet. It is a file of its own, since CI servers often refuse styles inside a page.
#pragma once

#include <string_view>

namespace tridiff {

inline constexpr std::string_view kSiteStyle = R"(:root {
  color-scheme: light dark;
  --page: #fff; --panel: #f4f5f7; --rule: #d5d9df; --ink: #1b1f24; --faint: #59616c; --link: #0b5cc4;
  --bad: #c0182b; --good: #17722f; --doubtful: #8a5a00; --right: #c5d3e2; --tone: var(--faint);
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #14171b; --panel: #1f242b; --rule: #39414b; --ink: #e4e8ed; --faint: #a0a9b5; --link: #79b4ff;
    --bad: #ff8189; --good: #66cf80; --doubtful: #e5b454; --right: #3a4b60;
  }
}
.bad { --tone: var(--bad); }
.good { --tone: var(--good); }
.doubtful { --tone: var(--doubtful); }

* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--ink); font: 15px/1.45 system-ui, sans-serif; }
main { max-width: 62rem; margin: 0 auto; padding: 1rem 1rem 4rem; overflow-wrap: anywhere; }
a { color: var(--link); text-decoration: none; }
a:hover, p a { text-decoration: underline; }
nav { display: flex; flex-wrap: wrap; gap: .25rem 1rem; margin-bottom: 1rem; color: var(--faint); }
h1 { margin: 0; font-size: 1.55rem; line-height: 1.25; }
h1.title { font-size: 1.3rem; }
h2 { margin: 2rem 0 .75rem; padding-bottom: .25rem; border-bottom: 1px solid var(--rule); font-size: 1.2rem; }
h3 { margin: 0; font-size: 1.05rem; }
h4 { margin: 1rem 0 .35rem; font-size: .95rem; }
p, ul { margin: .35rem 0; }
ul { padding-left: 1.25rem; }
section { margin: .9rem 0; }
summary { margin: .35rem 0; cursor: pointer; }
summary h3 { display: inline; }
figure { margin: .75rem 0; }
figcaption { margin-bottom: .35rem; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .15rem 1rem; margin: .5rem 0; }
dt, .aside, figcaption { color: var(--faint); }
dd { margin: 0; }

.banner { padding: .75rem 1rem; border-left: 5px solid var(--tone); border-radius: 4px; background: var(--panel); }
.banner h1, .banner b, .count, td > b { color: var(--tone); }
.damaged { color: var(--doubtful); }
.files a { margin-left: .5rem; white-space: nowrap; }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(20rem, 100%), 1fr)); gap: .5rem 2rem; }
.scroll { overflow-x: auto; }

.findings { margin: .35rem 0; padding: 0; list-style: none; }
.findings > li { padding: .5rem 0; border-top: 1px solid var(--rule); }
.findings > li > a { font-weight: 600; }
.findings > li > p { margin: .1rem 0 0; font-size: .9rem; }
.findings .details { margin: .5rem 0 1rem; padding-left: 1rem; border-left: 2px solid var(--rule); }
.blame { padding: 0 .35rem; border: 1px solid var(--rule); border-radius: 4px; color: var(--ink); font-weight: 500; }

pre, .results td { font: 13px/1.45 ui-monospace, Menlo, Consolas, monospace; }
pre { margin: .35rem 0; padding: .6rem .75rem; border-radius: 4px; background: var(--panel); overflow: auto; }
pre.kernel { max-height: 36rem; }
pre.log, pre.command { white-space: pre-wrap; }
pre.command { user-select: all; }

table { border-collapse: collapse; overflow-wrap: normal; }
th, td { padding: .3rem .9rem .3rem 0; text-align: left; vertical-align: baseline; }
tr { border-top: 1px solid var(--rule); }
th { font-weight: 500; }
thead tr { border-top: 0; color: var(--faint); }
.sweep, .history { width: 100%; font-size: .9rem; }
.sweep td > a { color: var(--tone); font-weight: 700; text-decoration: underline; }
.history { white-space: nowrap; font-variant-numeric: tabular-nums; }
.history tr > :nth-child(n + 4) { padding: .3rem 0 .3rem .9rem; text-align: right; }
.results .verdict { color: var(--faint); font: inherit; }
.results .wrong .verdict { color: var(--bad); font-weight: 700; }
.results .right .verdict { color: var(--good); }
.bits { white-space: nowrap; }
.bits span { margin-right: .5em; }
mark { background: var(--bad); color: var(--page); font-weight: 700; }
@media (max-width: 44rem) {
  .results tr { display: flex; flex-wrap: wrap; align-items: baseline; }
  .results .bits { width: 100%; padding: 0 0 .3rem; white-space: normal; word-break: break-all; }
}

svg { display: block; max-width: 100%; height: auto; }
.map { outline: 1px solid var(--rule); shape-rendering: crispEdges; }
.map .wrong, .key.wrong::before { fill: var(--bad); background: var(--bad); }
.map .right, .key.right::before { fill: var(--right); background: var(--right); }
.map .unstored { fill: var(--page); }
.map .grid { stroke: var(--page); }
.key { margin-left: .5rem; white-space: nowrap; }
.key::before { content: ""; display: inline-block; width: .8em; height: .8em; margin-right: .3em; outline: 1px solid var(--rule); }
.chart .grid { stroke: var(--rule); }
.chart .line { fill: none; stroke: var(--link); stroke-width: 2; stroke-linejoin: round; }
.chart text { fill: var(--faint); font-size: 12px; text-anchor: middle; }
.chart .value { text-anchor: end; }
)";

}  // namespace tridiff
