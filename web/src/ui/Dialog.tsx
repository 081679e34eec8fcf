import { useMutation } from "@tanstack/react-query";
import { X } from "lucide-react";
import { useEffect, useRef, type ReactNode } from "react";
import { refreshAll } from "../api/cache";
import { Failure } from "./Notice";

interface Props {
  title: string;
  onClose: () => void;
  wide?: boolean;
  children: ReactNode;
}

export function Dialog({ title, onClose, wide, children }: Props) {
  const element = useRef<HTMLDialogElement>(null);
  useEffect(() => {
    element.current?.showModal();
    element.current?.querySelector("input")?.focus();
  }, []);
  return (
    <dialog ref={element} onClose={onClose} aria-label={title} className={wide ? "wide" : ""}>
      <header>
        <h2>{title}</h2>
        <button className="bare" aria-label="Close" onClick={() => element.current?.close()}>
          <X size={16} />
        </button>
      </header>
      <div className="stack">{children}</div>
    </dialog>
  );
}

interface ChangeProps extends Props {
  verb: string;
  dangerous?: boolean;
  change: () => Promise<unknown>;
}

/** Asks before a change, and stays open if it fails. */
export function ChangeDialog({ verb, dangerous, change, children, ...dialog }: ChangeProps) {
  const mutation = useMutation({
    mutationFn: change,
    onSuccess() {
      dialog.onClose();
      void refreshAll();
    },
  });
  return (
    <Dialog {...dialog}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          mutation.mutate();
        }}
      >
        {children}
        <Failure error={mutation.error} />
        <div className="row end">
          <button type="button" onClick={dialog.onClose}>
            Cancel
          </button>
          <button className={dangerous ? "danger" : "primary"} disabled={mutation.isPending}>
            {verb}
          </button>
        </div>
      </form>
    </Dialog>
  );
}
