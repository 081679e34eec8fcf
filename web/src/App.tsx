import { useQuery } from "@tanstack/react-query";
import { Compass } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { Link, Route, Switch, useLocation } from "wouter";
import { accountQuery } from "./api/account";
import { isRefusal } from "./api/client";
import { POLL_MS } from "./api/flows";
import { unpack } from "./lib/routes";
import { Clusters } from "./pages/Clusters";
import { Connections } from "./pages/Connections";
import { FlowPage } from "./pages/flow/FlowPage";
import { Jobs } from "./pages/Jobs";
import { NewFlow } from "./pages/new/NewFlow";
import { Overview } from "./pages/Overview";
import { SignIn } from "./pages/SignIn";
import { OpenInEditor, type Handover } from "./pages/sql/handover";
import { SqlPage } from "./pages/sql/SqlPage";
import { TablesPage } from "./pages/tables/TablesPage";
import { Sidebar } from "./Sidebar";
import { Loaded } from "./ui/Notice";
import { Empty } from "./ui/Page";

function Pages() {
  const [location, navigate] = useLocation();
  const [handover, setHandover] = useState<Handover>();
  // Once opened, the editor stays, so that its statement and result outlast a look at another page.
  const [hasEditor, setHasEditor] = useState(false);
  if (location === "/sql" && !hasEditor) setHasEditor(true);
  useEffect(() => {
    scrollTo(0, 0);
  }, [location]);

  function openInEditor(sql: string) {
    setHandover({ sql });
    navigate("/sql");
  }

  return (
    <OpenInEditor value={openInEditor}>
      {hasEditor && <SqlPage isShown={location === "/sql"} handover={handover} />}
      <Switch>
        <Route path="/" component={Overview} />
        <Route path="/sql">{null}</Route>
        <Route path="/new" component={NewFlow} />
        <Route path="/flows/:id/:tab?">{({ id, tab }) => <FlowPage key={id} id={id} tab={tab} />}</Route>
        <Route path="/tables/:name?/:tab?">
          {({ name, tab }) => <TablesPage table={unpack(name)} tab={tab} />}
        </Route>
        <Route path="/jobs/:tag?">{({ tag }) => <Jobs tag={unpack(tag)} />}</Route>
        <Route path="/connections" component={Connections} />
        <Route path="/clusters" component={Clusters} />
        <Route>
          <Empty icon={Compass} title="There is no such page">
            <Link href="/">Go to the overview</Link>
          </Empty>
        </Route>
      </Switch>
    </OpenInEditor>
  );
}

export function App() {
  const main = useRef<HTMLElement>(null);
  const account = useQuery({
    ...accountQuery,
    refetchInterval: ({ state }) => !!state.error && !isRefusal(state.error, "unauthenticated") && POLL_MS,
  });
  if (isRefusal(account.error, "unauthenticated")) return <SignIn />;
  return (
    <Loaded query={account}>
      {(server) => (
        <div className="shell">
          <button className="skip" onClick={() => main.current?.focus()}>
            Skip to the content
          </button>
          <Sidebar server={server} />
          <main ref={main} tabIndex={-1}>
            <Pages />
          </main>
        </div>
      )}
    </Loaded>
  );
}
